// Runs `npm ci` unless node_modules already matches the lock file, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

function packagesIn(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, "utf8")).packages : {};
}

const installed = packagesIn("node_modules/.package-lock.json");
const isComplete = Object.entries(packagesIn("package-lock.json")).every(
  ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
);

if (!isComplete) {
  console.error("Installing dependencies (once)");
  const flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  process.exitCode = spawnSync("npm", ["ci", ...flags], { stdio: "inherit" }).status ?? 1;
}
