import { existsSync } from "node:fs";
import { type Browser, chromium } from "playwright-core";
import { findOnPath, isRoot, runInstaller } from "../../src/cli/servers/programs.ts";

function findChromium(): string | undefined {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].map(findOnPath).find(Boolean);
  return onPath ?? [chromium.executablePath()].find(existsSync);
}

/** Run before any test, so that two files do not install at once. Without a browser, only its own tests fail. */
export function setup(): void {
  if (findChromium()) return;
  console.error("Installing Chromium for the dashboard's tests (once)");
  if (isRoot && findOnPath("apt-get")) {
    const install = "DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends chromium";
    runInstaller("/bin/sh", ["-c", `apt-get -qq update && ${install} >/dev/null`]);
  }
  if (!findChromium()) runInstaller("npx", ["playwright-core", "install", "--no-shell", "chromium"]);
}

export function launchChromium(): Promise<Browser> {
  const executablePath = findChromium();
  if (!executablePath)
    throw new Error("Chromium is needed. Put it on the PATH, or run: npx playwright-core install chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
