import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inject } from "vitest";
import type { DevFile } from "../../src/cli/dev-folder.ts";
import { type Api, createApi } from "./api.ts";
import type { Command } from "./command.ts";

export const ANY_PORTS = { HOOKWRIGHT_PORT: "0", HOOKWRIGHT_GRPC_PORT: "0" };

/** An empty folder, removed when the run ends. Like a home folder, only its owner can enter it. */
export function scratchFolder(): string {
  return mkdtempSync(join(inject("scratchDir"), "scratch-"));
}

/** Waits until a run of `hookwright dev` on `dataDir` has printed its welcome. */
export async function devIsUp(dev: Command, dataDir: string): Promise<DevFile & { api: Api }> {
  await dev.until(() => dev.output().includes("Hookwright is running"));
  const file: DevFile = JSON.parse(readFileSync(join(dataDir, "dev.json"), "utf8"));
  return { ...file, api: createApi(file.url, file.api_key) };
}
