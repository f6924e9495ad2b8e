import type { Log } from "../../domain/runtime.ts";
import { type DevFile, dataDir, openDataDir, readDevFile, writeDevFile } from "../dev-folder.ts";
import { createLog, readableOutput } from "../log.ts";
import { freePort, PortTakenError } from "../servers/ports.ts";
import { acceptsConnections, startPostgres } from "../servers/postgres.ts";
import type { ServerProcess } from "../servers/process.ts";
import { startTemporal } from "../servers/temporal.ts";
import { claimPorts, startService } from "../service.ts";
import { type Config, isLoopback, localAddress, readConfig } from "../settings/config.ts";
import { readTemporalSettings } from "../settings/temporal.ts";
import { stopRequested } from "../signals.ts";

const LOOPBACK_NETWORKS = ["127.0.0.0/8", "::1/128"];

/** Starts a server, and starts it again on the same port whenever it ends unasked. */
async function keepRunning<T extends ServerProcess & { port: number }>(
  name: string,
  start: (port?: number) => Promise<T>,
  lastUrl: string | undefined,
  log: Log,
): Promise<T> {
  const first = await start(lastUrl ? await freePort(Number(new URL(lastUrl).port)) : undefined).catch((error) => {
    if (error instanceof PortTakenError) return start();
    throw error;
  });
  let current: Promise<T> = Promise.resolve(first);
  let stopping = false;
  function restartUnlessStopping(): void {
    if (stopping) return;
    log.warn({ server: name }, "a server ended; starting it again");
    current = start(first.port);
    current.then((server) => server.exited.then(restartUnlessStopping));
  }
  first.exited.then(restartUnlessStopping);
  async function stop(): Promise<void> {
    stopping = true;
    await (await current).stop();
  }
  return { ...first, stop };
}

function welcome({ url, api_key, grpc_address, temporal_ui_url }: DevFile): string {
  // Anything but a terminal may be a log that others read.
  const dashboard = process.stdout.isTTY ? `${url}/#token=${api_key}` : `${url}/  (sign in with the API key)`;
  return `
Hookwright is running. Ctrl-C stops it; its data stays in ${dataDir()}

  Dashboard    ${dashboard}
  HTTP API     ${url}/api/v1  (reference: ${url}/docs)
  gRPC         ${grpc_address}
  Temporal UI  ${temporal_ui_url}
  API key      npx hookwright key

Next, from this folder, each in a terminal of its own:

  npx hookwright listen
  npx hookwright send payout.paid '{"amount":4200}'
`;
}

function readDevConfig(): Config {
  const set = Object.entries(process.env).filter(([, value]) => value?.trim());
  const config = readConfig({ ...openDataDir(), ...Object.fromEntries(set) });
  if (isLoopback(config.host)) config.allowNetworks.push(...LOOPBACK_NETWORKS);
  return config;
}

/** `greet` runs once everything is up, and returns what to print. */
export async function dev(greet: (file: DevFile) => string | Promise<string> = welcome): Promise<void> {
  const wanted = readDevConfig();
  const last = readDevFile();
  if (last && (await acceptsConnections(last.database_url))) {
    throw new Error(`Already running on ${dataDir()}, at ${last.url}. Set HOOKWRIGHT_DATA_DIR to run a second one`);
  }
  const config = await claimPorts(wanted);
  const log = createLog(config.logLevel, readableOutput);

  // None of these may be called as an endpoint: Temporal asks for no login.
  const ownPorts = [config.port, config.grpcPort];
  const postgres = await keepRunning(
    "Postgres",
    (port) => startPostgres({ dataDir: dataDir(), port }),
    last?.database_url,
    log,
  );
  ownPorts.push(postgres.port);
  const temporal = await keepRunning(
    "Temporal",
    async (port) => {
      const server = await startTemporal({ dataDir: dataDir(), port, ui: true });
      ownPorts.push(...server.ports);
      return server;
    },
    last && `http://${last.temporal_address}`,
    log,
  );

  const stop = stopRequested();
  try {
    config.settings.temporalUiUrl ??= `${temporal.uiUrl}/namespaces/default`;
    const service = await startService({
      config,
      databaseUrl: postgres.url,
      temporal: readTemporalSettings({ TEMPORAL_ADDRESS: temporal.address }),
      blockedLoopbackPorts: ownPorts,
      log,
    });
    const file = {
      url: service.url,
      api_key: config.settings.apiKeys[0] as string,
      grpc_address: localAddress(config.host, config.grpcPort),
      temporal_ui_url: temporal.uiUrl,
      temporal_address: temporal.address,
      database_url: postgres.url,
    };
    writeDevFile(file);
    console.log(await greet(file));
    await stop;
    await service.stop();
  } finally {
    await Promise.all([postgres.stop(), temporal.stop()]);
  }
}
