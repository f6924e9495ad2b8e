import { randomBytes } from "node:crypto";
import { Client, Connection } from "@temporalio/client";
import { inject } from "vitest";
import { freePort } from "../../src/cli/servers/ports.ts";
import { type Api, createApi } from "./api.ts";
import { type Command, type Env, startHookwright } from "./command.ts";
import { createDatabase } from "./database.ts";

type Role = "api" | "worker";

/** One process of `hookwright serve`. */
export interface Copy {
  api: Api;
  url: string;
  grpcAddress: string;
  pid(): number;
  /** Its output, across restarts. */
  logs(): string;
  /** Ends the process, with SIGKILL unless told otherwise, and returns its exit code. */
  kill(signal?: NodeJS.Signals): Promise<number | null>;
  /** Kills it if it is running, and starts it on the same ports, with `env` on top of its settings. */
  restart(env?: Env): Promise<void>;
}

export interface Stack extends Copy {
  key: string;
  databaseUrl: string;
  /** The settings that its copies share. */
  env: Env;
  temporal: Client;
  /** Another process on the same database and task queue. */
  addCopy(options?: { role?: Role; env?: Env }): Promise<Copy>;
  /** Kills every copy and drops the database. */
  stop(): Promise<void>;
}

/** Settings for `serve` with fresh keys and a task queue of its own, on the run's Temporal. */
export function serveEnv(databaseUrl: string): Env {
  return {
    HOOKWRIGHT_DATABASE_URL: databaseUrl,
    HOOKWRIGHT_API_KEY: randomBytes(24).toString("hex"),
    HOOKWRIGHT_ENCRYPTION_KEY: randomBytes(32).toString("base64"),
    HOOKWRIGHT_TASK_QUEUE: `test-${randomBytes(6).toString("hex")}`,
    HOOKWRIGHT_ALLOW_NETWORKS: "127.0.0.0/8,::1/128",
    HOOKWRIGHT_PORT: "0",
    HOOKWRIGHT_GRPC_PORT: "0",
    TEMPORAL_ADDRESS: inject("temporalAddress"),
  };
}

/** Starts `hookwright serve` on free ports, and waits until `/readyz` says that it is ready. */
export async function startCopy(env: Env, role?: Role): Promise<Copy> {
  const [port, grpcPort] = await Promise.all([freePort(), freePort()]);
  const url = `http://127.0.0.1:${port}`;
  const runs: Command[] = [];

  async function restart(changes?: Env): Promise<void> {
    await runs.at(-1)?.kill("SIGKILL");
    const ports = { HOOKWRIGHT_PORT: String(port), HOOKWRIGHT_GRPC_PORT: String(grpcPort) };
    const run = startHookwright(["serve", ...(role ? ["--role", role] : [])], { ...env, ...ports, ...changes });
    runs.push(run);
    await run.until(async () => (await fetch(`${url}/readyz`)).ok);
  }

  await restart();
  const current = (): Command => runs.at(-1) as Command;
  return {
    api: createApi(url, env.HOOKWRIGHT_API_KEY?.split(",")[0] ?? ""),
    url,
    grpcAddress: `127.0.0.1:${grpcPort}`,
    pid: () => current().pid,
    logs: () => runs.map((run) => run.output()).join(""),
    kill: (signal = "SIGKILL") => current().kill(signal),
    restart,
  };
}

/**
 * The built product on a database of its own, with loopback receivers allowed. `settings` go on top; pass
 * HOOKWRIGHT_DATABASE_URL or TEMPORAL_ADDRESS to run it through a proxy or on other servers.
 */
export async function startStack(settings: Env = {}, role?: Role): Promise<Stack> {
  const database = settings.HOOKWRIGHT_DATABASE_URL ? undefined : await createDatabase({ empty: true });
  const databaseUrl = database?.url ?? (settings.HOOKWRIGHT_DATABASE_URL as string);
  const env = { ...serveEnv(databaseUrl), ...settings };
  const first = await startCopy(env, role);
  const copies = [first];
  const connection = Connection.lazy({ address: env.TEMPORAL_ADDRESS });
  return {
    ...first,
    key: env.HOOKWRIGHT_API_KEY?.split(",")[0] ?? "",
    databaseUrl,
    env,
    temporal: new Client({ connection, namespace: env.TEMPORAL_NAMESPACE }),
    async addCopy(options) {
      const copy = await startCopy({ ...env, ...options?.env }, options?.role);
      copies.push(copy);
      return copy;
    },
    async stop() {
      await Promise.all([...copies.map((copy) => copy.kill()), connection.close()]);
      await database?.drop();
    },
  };
}
