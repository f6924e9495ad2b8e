import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

export const isRoot = process.getuid?.() === 0;

/** Root's cache is outside its home, because Postgres runs as another user, who cannot enter there. */
function cacheRoot(): string {
  const caches = isRoot ? "/var/cache" : process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return process.env.HOOKWRIGHT_CACHE_DIR || join(caches, "hookwright");
}

export function findOnPath(program: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
}

/** Runs an installer with its progress on stderr, and says whether it succeeded. */
export function runInstaller(program: string, args: string[]): boolean {
  return spawnSync(program, args, { stdio: ["inherit", 2, 2] }).status === 0;
}

/** The cache's folder `name`, filled once by `fill`. An interrupted or failed fill is begun again next time. */
export async function cachedFolder(
  name: string,
  fill: (folder: string) => boolean | Promise<boolean>,
): Promise<string | undefined> {
  const folder = join(cacheRoot(), name);
  const complete = join(folder, ".complete");
  if (existsSync(complete)) return folder;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(cacheRoot(), { recursive: true });
  if (!(await fill(folder))) return undefined;
  writeFileSync(complete, "");
  return folder;
}

/** The path of `program` in a conda-forge package such as `postgresql=17`, or undefined if it cannot be had. */
export async function getFromCondaForge(program: string, condaPackage: string): Promise<string | undefined> {
  const folder = await cachedFolder(condaPackage.replace("=", "-"), (prefix) => {
    const conda = ["micromamba", "mamba", "conda"].map(findOnPath).find(Boolean);
    if (!conda) return false;
    console.error(`Getting ${condaPackage} from conda-forge into ${prefix} (once)`);
    return runInstaller(conda, [
      "create",
      "-y",
      "-p",
      prefix,
      "--override-channels",
      "-c",
      "conda-forge",
      condaPackage,
    ]);
  });
  return folder && join(folder, "bin", program);
}

/** The installed `program`, or else conda-forge's. */
export async function findProgram(program: string, condaPackage: string): Promise<string | undefined> {
  return findOnPath(program) ?? (await getFromCondaForge(program, condaPackage));
}
