import { execFileSync, type SpawnOptions, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import {
  chownSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { freePort, PortTakenError } from "./ports.ts";
import { postgresPrograms } from "./postgres-programs.ts";
import { type ServerProcess, startServer } from "./process.ts";
import { isRoot } from "./programs.ts";

export interface PostgresServer extends ServerProcess {
  /** The superuser's connection to the database `postgres`. */
  url: string;
  port: number;
}

interface PostgresOptions {
  /** The files go to `postgres`, `postgres.log` and `postgres.password` in here, so servers can share a folder. */
  dataDir: string;
  port?: number;
  /** Server settings, such as `{ max_connections: 300 }`. */
  settings?: Record<string, string | number>;
}

/** Commits stay synchronous: an accepted event survives a power cut. */
const DEFAULT_SETTINGS = {
  listen_addresses: "127.0.0.1",
  unix_socket_directories: "",
  shared_buffers: "256MB",
  max_wal_size: "2GB",
  random_page_cost: 1.1,
  // Compiling costs more than any of our queries takes.
  jit: "off",
  // A failed statement's detail can quote a row, with its payload.
  log_error_verbosity: "terse",
};

/** How long a start waits for the processes of a killed run to let go of the folder. */
const PREDECESSOR_TIMEOUT_MS = 20_000;

/** Postgres refuses to run as root. */
function unprivilegedUser(): { uid: number; gid: number } {
  const name = spawnSync("id", ["postgres"]).status === 0 ? "postgres" : "nobody";
  const id = (flag: string): number => Number(execFileSync("id", [flag, name], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

/**
 * Calls `run` with the path and process options by which Postgres reaches `folder`. Under root, its user may be
 * barred from the folder's parents (`/root` is 0700), so it gets the folder already open, as descriptor 3.
 */
async function withAccessTo<T>(
  folder: string,
  run: (path: string, options: SpawnOptions, descriptors: number[]) => T | Promise<T>,
): Promise<T> {
  // On macOS, Postgres aborts at start without a valid locale.
  const env = { PATH: process.env.PATH, LC_ALL: "C" };
  if (!isRoot) return run(folder, { env }, []);
  const user = unprivilegedUser();
  chownSync(folder, user.uid, user.gid);
  const descriptor = openSync(folder, "r");
  try {
    return await run("/proc/self/fd/3", { ...user, env, cwd: "/" }, [descriptor]);
  } finally {
    closeSync(descriptor);
  }
}

/** Builds the cluster beside its place and renames it, so that an interrupted first start leaves no broken one. */
async function createCluster(programs: string, cluster: string, password: string): Promise<void> {
  const draft = `${cluster}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { mode: 0o700 });
  await withAccessTo(draft, (path, options, descriptors) => {
    const run = (program: string, args: string[], input = ""): unknown =>
      execFileSync(join(programs, program), args, {
        ...options,
        input,
        stdio: ["pipe", "pipe", "pipe", ...descriptors],
      });
    run("initdb", ["-D", path, "-U", "hookwright", "-E", "UTF8", "--locale=C", "--auth=trust"]);
    run("postgres", ["--single", "-D", path, "postgres"], `alter role hookwright password '${password}'\n`);
  });
  writeFileSync(join(draft, "pg_hba.conf"), "host all all 127.0.0.1/32 scram-sha-256\n");
  renameSync(draft, cluster);
}

export async function acceptsConnections(url: string): Promise<boolean> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 5000 }).on("error", () => {});
  try {
    await client.connect();
    return true;
  } catch {
    return false;
  } finally {
    await client.end();
  }
}

export async function startPostgres({ dataDir, port: wanted, settings }: PostgresOptions): Promise<PostgresServer> {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const cluster = resolve(dataDir, "postgres");
  const passwordFile = `${cluster}.password`;
  const isNew = !existsSync(cluster);
  const programs = await postgresPrograms(isNew ? undefined : Number(readFileSync(`${cluster}/PG_VERSION`, "utf8")));
  if (isNew) writeFileSync(passwordFile, randomBytes(24).toString("hex"), { mode: 0o600 });
  const password = readFileSync(passwordFile, "utf8");
  if (isNew) await createCluster(programs, cluster, password);

  const deadline = Date.now() + PREDECESSOR_TIMEOUT_MS;
  for (;;) {
    const port = wanted ?? (await freePort());
    const url = `postgres://hookwright:${password}@127.0.0.1:${port}/postgres`;
    const flags = Object.entries({ ...DEFAULT_SETTINGS, ...settings, port }).map(
      ([name, value]) => `--${name}=${value}`,
    );
    try {
      const server = await withAccessTo(cluster, (path, spawnOptions, descriptors) =>
        startServer({
          program: join(programs, "postgres"),
          args: ["-D", path, ...flags],
          logFile: `${cluster}.log`,
          // A fast shutdown: SIGTERM would wait for every client to leave.
          stopSignal: "SIGINT",
          isReady: () => acceptsConnections(url),
          spawnOptions,
          descriptors,
        }),
      );
      return { ...server, url, port };
    } catch (error) {
      const mayPass =
        error instanceof PortTakenError ? !wanted : /lock file|pre-existing shared memory/.test(String(error));
      if (!mayPass || Date.now() > deadline) throw error;
      await sleep(250);
    }
  }
}
