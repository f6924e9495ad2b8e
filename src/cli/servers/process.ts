import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PortTakenError } from "./ports.ts";

export interface ServerProcess {
  pid: number;
  /** Resolves when the server has ended, for whatever reason. */
  exited: Promise<void>;
  /** Stops the server and waits for its end. `SIGKILL` makes it a crash. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

interface ServerOptions {
  program: string;
  args: string[];
  /** Takes the server's output, afresh at each start. */
  logFile: string;
  stopSignal: NodeJS.Signals;
  /** Asked until it resolves to true. A rejection means "not yet". */
  isReady(): Promise<boolean>;
  spawnOptions?: SpawnOptions;
  /** Open files that the server gets as descriptors 3 and up. */
  descriptors?: number[];
}

/** Long enough for Postgres to recover from a crash on a busy machine. */
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;

/** Signals a detached child's group if this process ends first, even by `kill -9`: a shell waits on a pipe from us. */
export function stopWithParent(child: ChildProcess, signal: NodeJS.Signals): void {
  const script = 'read _ || { kill -s "$0" -- "-$1"; kill -s CONT -- "-$1"; }';
  const watcher = spawn("/bin/sh", ["-c", script, signal.slice("SIG".length), String(child.pid)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.once("exit", () => watcher.kill());
}

/** Runs a server until it is stopped or this process ends. Resolves once it is ready. */
export async function startServer(options: ServerOptions): Promise<ServerProcess> {
  const { program, args, logFile, stopSignal, isReady, spawnOptions, descriptors = [] } = options;
  const output = openSync(logFile, "w", 0o600);
  // In a process group of its own, so that Ctrl-C does not take it away while open attempts still need it.
  const child = spawn(program, args, {
    ...spawnOptions,
    detached: true,
    stdio: ["ignore", output, output, ...descriptors],
  });
  closeSync(output);
  await once(child, "spawn");
  stopWithParent(child, stopSignal);
  const exited = once(child, "exit").then(() => {});

  async function stop(signal = stopSignal): Promise<void> {
    child.kill(signal);
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(timer);
  }

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await isReady().catch(() => false))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await stop();
      const lines = readFileSync(logFile, "utf8").trim().split("\n");
      const taken = lines.find((line) => /address already in use/i.test(line));
      if (taken) throw new PortTakenError(`${program} did not start: ${taken}`);
      const lastLines = lines.slice(-5).join("\n");
      throw new Error(`${program} did not start. ${logFile} ends:\n${lastLines}`);
    }
    await sleep(50);
  }
  return { pid: child.pid as number, exited, stop };
}
