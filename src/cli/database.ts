import { connect, type Database } from "../db/connect.ts";
import { checkEncryptionKeys } from "../db/encryption-keys.ts";
import { migrate } from "../db/migrate.ts";
import type { Log } from "../domain/runtime.ts";
import { errorMessage } from "./log.ts";

export async function migrateDatabase(url: string): Promise<void> {
  await migrate(url).catch((error) => {
    throw new Error(`Cannot prepare the database of HOOKWRIGHT_DATABASE_URL: ${errorMessage(error)}`);
  });
}

/** The database, up to date and known to be readable with `keys`. */
export async function openDatabase(url: string, keys: Buffer[], log: Log): Promise<Database> {
  await migrateDatabase(url);
  const db = connect(url, log);
  await checkEncryptionKeys(db, keys);
  return db;
}
