import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { startPostgres } from "../../src/cli/servers/postgres.ts";
import { startTemporal } from "../../src/cli/servers/temporal.ts";

declare module "vitest" {
  interface ProvidedContext {
    postgresUrl: string;
    temporalAddress: string;
    scratchDir: string;
  }
}

/** Builds the product, and starts the one Postgres and the one Temporal that all test files share. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
  const dataDir = mkdtempSync(join(tmpdir(), "hookwright-test-"));
  // No test cuts this server's power, so it need not wait for the disk.
  const postgres = await startPostgres({ dataDir, settings: { fsync: "off", max_connections: 400 } });
  // Without the shift, no timer fires sooner than a second after it is set.
  const temporal = await startTemporal({ dataDir, dynamicConfig: { "history.timerProcessorMaxTimeShift": "10ms" } });
  project.provide("postgresUrl", postgres.url);
  project.provide("temporalAddress", temporal.address);
  project.provide("scratchDir", dataDir);
  return async () => {
    await Promise.all([postgres.stop(), temporal.stop()]);
    rmSync(dataDir, { recursive: true, force: true });
  };
}
