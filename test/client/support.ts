import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { stopWithParent } from "../../src/cli/servers/process.ts";
import { ROOT } from "../support/command.ts";

/** Runs the built command with only `env` set, keeping stdout and stderr apart. */
export function startCli(args, env, nodeArgs = []) {
  const child = spawn(process.execPath, [...nodeArgs, join(ROOT, "dist/cli/main.js"), ...args], { env });
  stopWithParent(child, "SIGKILL");
  const run = { child, stdout: "", stderr: "", code: undefined, done: undefined };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      run[name] += text;
    });
  }
  // A command that refuses its input stops reading it.
  child.stdin.on("error", () => {});
  run.done = once(child, "close").then(([code]) => Object.assign(run, { code }));
  return run;
}

export function runCli(args, env, input = "", nodeArgs = []) {
  const run = startCli(args, env, nodeArgs);
  run.child.stdin.end(input);
  return run.done;
}

export const jsonLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
