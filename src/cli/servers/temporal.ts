import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "./ports.ts";
import { type ServerProcess, startServer } from "./process.ts";
import { cachedFolder, findProgram } from "./programs.ts";

export interface TemporalServer extends ServerProcess {
  address: string;
  port: number;
  uiUrl: string | undefined;
  /** Every port on which it answers callers. None of them asks for a login. */
  ports: number[];
}

interface TemporalOptions {
  /** The files go to `temporal.db` and `temporal.log` in here, so servers can share a folder. */
  dataDir: string;
  port?: number;
  /** Whether to serve the Temporal UI. */
  ui?: boolean;
  dynamicConfig?: Record<string, unknown>;
}

/** Where Temporal's users look for the UI. Another port is taken if this one is busy. */
const USUAL_UI_PORT = 8233;

const DEFAULT_DYNAMIC_CONFIG = {
  // Hands a workflow's activity straight back to its worker, which saves two state transitions an attempt.
  "system.enableActivityEagerExecution": true,
};

/** The SDK downloads the program only as a step of starting a server, so one is started and dropped. */
async function downloadWithSdk(downloadDir: string): Promise<boolean> {
  console.error(`Downloading the Temporal server into ${downloadDir} (once)`);
  mkdirSync(downloadDir);
  const { TestWorkflowEnvironment } = await import("@temporalio/testing");
  try {
    const executable = { type: "cached-download", downloadDir } as const;
    await (await TestWorkflowEnvironment.createLocal({ server: { executable } })).teardown();
    return true;
  } catch (error) {
    console.error(String(error));
    return false;
  }
}

async function temporalProgram(): Promise<string> {
  const found = await findProgram("temporal", "temporalio-cli");
  if (found) return found;
  const folder = await cachedFolder("temporal-download", downloadWithSdk);
  const file = folder && readdirSync(folder).find((name) => name.startsWith("temporal"));
  if (folder && file) return join(folder, file);
  throw new Error("The Temporal CLI is needed: put `temporal` on the PATH (https://docs.temporal.io/cli)");
}

export async function startTemporal(options: TemporalOptions): Promise<TemporalServer> {
  const { dataDir, ui, dynamicConfig } = options;
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const program = await temporalProgram();
  const [port, httpPort, metricsPort, uiPort] = await Promise.all([
    options.port ?? freePort(),
    freePort(),
    freePort(),
    ui ? freePort(USUAL_UI_PORT) : undefined,
  ]);
  const server = await startServer({
    program,
    args: [
      ...["server", "start-dev", "--ip=127.0.0.1", "--log-level=error"],
      ...[`--port=${port}`, `--http-port=${httpPort}`, `--metrics-port=${metricsPort}`],
      uiPort ? `--ui-port=${uiPort}` : "--headless",
      `--db-filename=${join(dataDir, "temporal.db")}`,
      // Twice the rate of SQLite's default journal.
      "--sqlite-pragma=journal_mode=WAL",
      ...Object.entries({ ...DEFAULT_DYNAMIC_CONFIG, ...dynamicConfig }).map(
        ([name, value]) => `--dynamic-config-value=${name}=${JSON.stringify(value)}`,
      ),
    ],
    logFile: join(dataDir, "temporal.log"),
    // Every write is a SQLite commit, so this loses nothing; a polite stop spends seconds on draining.
    stopSignal: "SIGKILL",
    // Without our environment, whose TEMPORAL_* variables are meant for another server.
    spawnOptions: { env: { PATH: process.env.PATH, HOME: dataDir } },
    async isReady(): Promise<boolean> {
      const url = `http://127.0.0.1:${httpPort}/api/v1/namespaces/default/workflow-count`;
      return (await fetch(url, { signal: AbortSignal.timeout(5000) })).ok;
    },
  });
  return {
    ...server,
    address: `127.0.0.1:${port}`,
    port,
    uiUrl: uiPort ? `http://127.0.0.1:${uiPort}` : undefined,
    ports: [port, httpPort, metricsPort, ...(uiPort ? [uiPort] : [])],
  };
}
