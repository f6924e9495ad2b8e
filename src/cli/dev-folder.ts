import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

/** How to reach the latest run of `dev`. */
export interface DevFile {
  url: string;
  api_key: string;
  grpc_address: string;
  temporal_ui_url: string | undefined;
  temporal_address: string;
  database_url: string;
}

export function dataDir(): string {
  return resolve(process.env.HOOKWRIGHT_DATA_DIR?.trim() || ".hookwright");
}

function readJson<T>(name: string): T | undefined {
  const path = join(dataDir(), name);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
}

/** Renamed into place, so that a reader never sees half a file. */
function writePrivateJson(name: string, value: object): void {
  const path = join(dataDir(), name);
  writeFileSync(`${path}.new`, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

export function readDevFile(): DevFile | undefined {
  return readJson("dev.json");
}

export function writeDevFile(file: DevFile): void {
  writePrivateJson("dev.json", file);
}

/** Makes the data folder if it is new. Returns the keys kept there, as variables. */
export function openDataDir(): Record<string, string> {
  try {
    const isNew = mkdirSync(dataDir(), { recursive: true, mode: 0o700 });
    // The folder is often made inside somebody's repository.
    if (isNew) writeFileSync(join(dataDir(), ".gitignore"), "*\n");
    const kept = readJson<Record<string, string>>("keys.json");
    if (kept) return kept;
    const keys = {
      HOOKWRIGHT_API_KEY: randomBytes(32).toString("hex"),
      HOOKWRIGHT_ENCRYPTION_KEY: randomBytes(32).toString("base64"),
    };
    writePrivateJson("keys.json", keys);
    return keys;
  } catch (cause) {
    throw new Error(`HOOKWRIGHT_DATA_DIR: cannot use ${dataDir()} (${(cause as Error).message})`, { cause });
  }
}
