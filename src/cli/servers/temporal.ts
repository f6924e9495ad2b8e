import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { freePort, PortTakenError } from "./ports.ts";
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
const MAX_STARTS = 4;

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

async function ask(port: number, path: string): Promise<{ clusterId?: string }> {
  const response = await fetch(`http://127.0.0.1:${port}/api/v1/${path}`, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(`Temporal answered ${response.status}`);
  return (await response.json()) as { clusterId?: string };
}

async function startOnce(program: string, options: TemporalOptions, preferredUiPort: number): Promise<TemporalServer> {
  const { dataDir, ui, dynamicConfig } = options;
  const [port, httpPort, metricsPort, uiPort] = await Promise.all([
    options.port ?? freePort(),
    freePort(),
    freePort(),
    ui ? freePort(preferredUiPort) : undefined,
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
      await ask(httpPort, "namespaces/default/workflow-count");
      if (!uiPort) return true;
      // The UI can bind after the server is ready, and ends it if it cannot. Until then, another's UI may answer there.
      const [own, shown] = await Promise.all([ask(httpPort, "cluster-info"), ask(uiPort, "cluster-info")]);
      return own.clusterId === shown.clusterId;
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

export async function startTemporal(options: TemporalOptions): Promise<TemporalServer> {
  mkdirSync(options.dataDir, { recursive: true, mode: 0o700 });
  const program = await temporalProgram();
  for (let starts = 1; ; starts++) {
    try {
      return await startOnce(program, options, starts === 1 ? USUAL_UI_PORT : 0);
    } catch (error) {
      if (!(error instanceof PortTakenError) || starts === MAX_STARTS) throw error;
    }
  }
}
