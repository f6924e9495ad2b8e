import { DrizzleQueryError } from "drizzle-orm";
import { drizzle, type NodePgDatabase } from "drizzle-orm/node-postgres";
import pg from "pg";
import type { Log } from "../domain/runtime.ts";
import type { Queryable } from "./queryable.ts";

export type { Queryable };

export interface Session extends Queryable {
  orm: NodePgDatabase;
}

export interface Database extends Session {
  pool: pg.Pool;
  transaction<T>(work: (tx: Session) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

/**
 * The error with only its message and code. Drizzle's carry every parameter, and pg's carry the failing row, so
 * neither may reach a log or Temporal's history.
 */
export function safeError(error: unknown): Error & { code?: string } {
  const cause = (error instanceof DrizzleQueryError ? error.cause : error) as Error & { code?: string };
  return Object.assign(new Error(cause.message || cause.code), { code: cause.code });
}

function session(client: pg.Pool | pg.PoolClient): Session {
  return { orm: drizzle(client), query: (text, values) => client.query(text, values) };
}

export function connect(url: string, log: Log): Database {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: "hookwright",
    max: 12,
    // pg's default for both is to wait for ever.
    connectionTimeoutMillis: 5_000,
    query_timeout: 30_000,
    // A new connection has to plan every routine again.
    idleTimeoutMillis: 120_000,
    keepAlive: true,
  });
  pool.on("error", (error) => log.debug({ cause: safeError(error).message }, "an idle Postgres connection was lost"));
  // The pool's listener does not cover a client that is checked out. Its query fails, which reports the error.
  pool.on("connect", (client) => client.on("error", () => {}));

  // Drizzle's own `transaction` leaks its client when BEGIN fails.
  async function transaction<T>(work: (tx: Session) => Promise<T>): Promise<T> {
    const client = await pool.connect();
    let broken: Error | undefined;
    try {
      // A frozen process must not keep its locks. PgBouncer refuses this setting as a connection's parameter.
      await client.query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'");
      const result = await work(session(client));
      await client.query("COMMIT");
      return result;
    } catch (error) {
      await client.query("ROLLBACK").catch((failure: Error) => {
        broken = failure;
      });
      throw error;
    } finally {
      client.release(broken);
    }
  }

  return { ...session(pool), pool, transaction, close: () => pool.end() };
}
