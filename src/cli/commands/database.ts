import { reencrypt } from "../../db/encryption-keys.ts";
import { migrateDatabase, openDatabase } from "../database.ts";
import { createLog, readableOutput } from "../log.ts";
import { readDatabaseUrl, readEncryptionKeys } from "../settings/config.ts";

export async function migrateCommand(): Promise<void> {
  await migrateDatabase(readDatabaseUrl(process.env));
  console.log("The database is up to date.");
}

export async function reencryptCommand(): Promise<void> {
  const keys = readEncryptionKeys(process.env);
  const db = await openDatabase(readDatabaseUrl(process.env), keys, createLog("warn", readableOutput));
  const changed = await reencrypt(db, keys);
  await db.close();
  console.log(`Endpoints re-encrypted: ${changed}. Only the first key is needed now.`);
}
