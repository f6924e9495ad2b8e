import { randomBytes } from "node:crypto";
import pg from "pg";
import { inject } from "vitest";

export interface TestDatabase {
  url: string;
  drop(): Promise<void>;
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function sql(url: string, text: string, values?: unknown[]): Promise<pg.QueryResultRow[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A new database on the run's Postgres, migrated unless `empty` is set. */
export async function createDatabase({ empty = false } = {}): Promise<TestDatabase> {
  const server = inject("postgresUrl");
  const name = `test_${randomBytes(6).toString("hex")}`;
  await sql(server, `create database ${name}`);
  const url = new URL(`/${name}`, server).href;
  if (!empty) await (await import("../../src/db/migrate.ts")).migrate(url);
  return {
    url,
    async drop() {
      await sql(server, `drop database if exists ${name} with (force)`);
    },
  };
}
