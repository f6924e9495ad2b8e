import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline/promises";
import { findOnPath, getFromCondaForge, isRoot, runInstaller } from "./programs.ts";

const OLDEST_MAJOR = 15;
/** Pinned, because a data folder opens only with the major version that made it. */
const FETCHED_MAJOR = 17;

function outputOf(program: string, ...args: string[]): string {
  return spawnSync(program, args, { encoding: "utf8" }).stdout?.trim() ?? "";
}

function findInstalled(major: number | undefined): string | undefined {
  const onPath = findOnPath("initdb");
  const folders = [
    onPath && dirname(realpathSync(onPath)),
    outputOf("pg_config", "--bindir"),
    // Homebrew keeps its versioned packages off the PATH.
    findOnPath("brew") && join(outputOf("brew", "--prefix"), `opt/postgresql@${major ?? FETCHED_MAJOR}/bin`),
  ];
  return folders.find((folder) => {
    if (!folder || !existsSync(join(folder, "initdb"))) return false;
    const found = Number(/\d+/.exec(outputOf(join(folder, "postgres"), "--version"))?.[0]);
    return major ? found === major : found >= OLDEST_MAJOR;
  });
}

function systemInstallCommand(): string | undefined {
  if (findOnPath("brew")) return `brew install postgresql@${FETCHED_MAJOR}`;
  const sudo = isRoot ? "" : "sudo ";
  return findOnPath("apt-get") && `${sudo}apt-get update && ${sudo}apt-get install -y postgresql libpq-dev`;
}

async function userAgreesTo(command: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`Postgres is not installed. Run "${command}"? [y/N] `);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** The folder that holds `initdb`, `postgres` and `pg_dump`, of version `major` if one is given. */
export async function postgresPrograms(major?: number): Promise<string> {
  const installed = findInstalled(major);
  if (installed) return installed;
  const fetched = await getFromCondaForge("initdb", `postgresql=${major ?? FETCHED_MAJOR}`);
  if (fetched) return dirname(fetched);
  if (major) throw new Error(`The data folder was made by Postgres ${major}, which is not on the PATH`);

  const command = systemInstallCommand();
  if (command && (await userAgreesTo(command))) runInstaller("/bin/sh", ["-c", command]);
  const folder = findInstalled(major);
  if (folder) return folder;
  throw new Error(`Postgres ${OLDEST_MAJOR} or later is needed. Install it${command ? ` with: ${command}` : "."}`);
}
