// Builds dist/, leaving alone the parts whose sources have not changed.
//   --no-dashboard   leave the dashboard out
//   --force          build everything afresh
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";

const { values: flags } = parseArgs({ options: { "no-dashboard": { type: "boolean" }, force: { type: "boolean" } } });
process.chdir(join(import.meta.dirname, ".."));

function lastChange(path) {
  const stats = statSync(path);
  const inside = stats.isDirectory() ? readdirSync(path).map((name) => lastChange(join(path, name))) : [];
  return Math.max(stats.mtimeMs, ...inside);
}

function isStale(output, sources) {
  const inputs = [...sources, "scripts/build.mjs", "package.json", "tsconfig.json"];
  return !existsSync(output) || statSync(output).mtimeMs < Math.max(...inputs.map(lastChange));
}

const serverFolders = readdirSync("src").filter((name) => name !== "dashboard");

// Types are checked by `npm run typecheck`, not here.
function compileServer() {
  for (const folder of serverFolders) rmSync(join("dist", folder), { recursive: true, force: true });
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck"], { stdio: "inherit" });
  chmodSync("dist/cli/main.js", 0o755);
}

async function bundleWorkflows() {
  const { bundleWorkflowCode, DefaultLogger } = await import("@temporalio/worker");
  const workflowsPath = resolve("src/workflows/index.ts");
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("WARN") });
  writeFileSync("dist/workflow-bundle.js", code);
}

async function buildDashboard() {
  // Vite would take a test runner's NODE_ENV as a wish for React's development build.
  process.env.NODE_ENV = "production";
  const { build } = await import("vite");
  await build({
    root: "src/dashboard",
    logLevel: "warn",
    build: { outDir: resolve("dist/dashboard"), emptyOutDir: true },
  });
}

if (flags.force) rmSync("dist", { recursive: true, force: true });
mkdirSync("dist", { recursive: true });
const serverSources = serverFolders.map((folder) => join("src", folder));
if (isStale("dist/cli/main.js", serverSources)) compileServer();
if (isStale("dist/workflow-bundle.js", ["src/workflows", "src/domain"])) await bundleWorkflows();
if (!flags["no-dashboard"] && isStale("dist/dashboard/index.html", ["src/dashboard", "src/domain"])) {
  await buildDashboard();
}
