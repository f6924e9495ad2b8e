import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { stopWithParent } from "../../src/cli/servers/process.ts";
import { until } from "./until.ts";

export const ROOT = join(import.meta.dirname, "../..");

/** `undefined` removes a variable. */
export type Env = Record<string, string | undefined>;

export interface Command {
  pid: number;
  /** Everything it has written so far, to stdout and stderr. */
  output(): string;
  /** Its exit code, or null if a signal ended it. */
  exited: Promise<number | null>;
  /** Waits until `check` holds. Fails at once, with the output, if the command ends first. */
  until(check: () => unknown): Promise<void>;
  /** Signals its whole process group, as a terminal does (npx passes no signal on), and waits for its end. */
  kill(signal?: NodeJS.Signals): Promise<number | null>;
}

/** Runs a program without the developer's own Hookwright and Temporal settings. */
export function startProgram(program: string, args: string[], env: Env = {}, cwd?: string): Command {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(HOOKWRIGHT_(?!CACHE_DIR)|TEMPORAL_)/.test(name));
  const child = spawn(program, args, {
    cwd,
    detached: true,
    env: { ...Object.fromEntries(inherited), ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  stopWithParent(child, "SIGKILL");
  let output = "";
  let ended = false;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output += text;
    });
  }
  const exited = once(child, "close").then(([code]) => {
    ended = true;
    return code;
  });
  return {
    pid: child.pid as number,
    output: () => output,
    exited,
    async until(check) {
      await until(() => ended || check(), 100_000).catch((cause) => {
        throw new Error(`Gave up on ${args.join(" ")}:\n${output}`, { cause });
      });
      if (ended) throw new Error(`${args.join(" ")} ended early:\n${output}`);
    },
    kill(signal = "SIGTERM") {
      try {
        if (!ended) process.kill(-(child.pid as number), signal);
      } catch {
        // It has ended already.
      }
      return exited;
    },
  };
}

/** Runs the built `hookwright` command. */
export function startHookwright(args: string[], env: Env = {}, cwd?: string): Command {
  return startProgram(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], env, cwd);
}
