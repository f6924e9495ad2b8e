import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acceptsConnections } from "../../src/cli/servers/postgres.ts";
import { startTemporal } from "../../src/cli/servers/temporal.ts";
import { ANY_PORTS, devIsUp, scratchFolder, sql, startHookwright, startReceiver, until } from "../support/index.ts";

function folderForDev(onTestFinished, env = {}) {
  const folder = scratchFolder();
  return {
    dataDir: join(folder, ".hookwright"),
    start() {
      const dev = startHookwright(["dev"], { ...ANY_PORTS, ...env }, folder);
      onTestFinished(() => dev.kill());
      return dev;
    },
  };
}

const isClosed = (url) => fetch(url).then(() => false, Boolean);

test("a delivery that sleeps while dev is stopped, or killed, is retried after the next start", async (context) => {
  const { dataDir, start } = folderForDev(context.onTestFinished, { HOOKWRIGHT_RETRY_SCHEDULE: "3s,".repeat(20) });
  let status = 500;
  const receiver = await startReceiver(() => status);
  context.onTestFinished(receiver.stop);
  let dev = start();
  let up = await devIsUp(dev, dataDir);
  const key = up.api_key;
  await up.api.post("/webhooks", { url: receiver.url });
  await up.api.post("/events", { type: "payout.paid", data: {} });
  const delivery = async () => (await up.api.get("/deliveries")).body.data[0];

  for (const signal of ["SIGINT", "SIGKILL"] as const) {
    const before = (await delivery()).attempts.length;
    await until(async () => (await delivery()).attempts.length > before);
    expect(await dev.kill(signal)).toBe(signal === "SIGINT" ? 0 : null);
    if (signal === "SIGKILL") status = 200;
    await until(async () => !(await acceptsConnections(up.database_url)) && isClosed(up.temporal_ui_url));
    dev = start();
    up = await devIsUp(dev, dataDir);
  }

  await until(async () => (await delivery()).status === "succeeded");
  expect(new Set(receiver.requests.map(({ id }) => id)).size).toBe(1);
  expect(up.api_key).toBe(key);
});

test("dev keeps its key and its servers to itself", async ({ onTestFinished }) => {
  const { dataDir, start } = folderForDev(onTestFinished);
  const dev = start();
  const up = await devIsUp(dev, dataDir);

  expect(dev.output()).toContain(up.temporal_ui_url);
  expect(dev.output()).not.toContain(up.api_key);
  for (const file of ["", "dev.json", "keys.json"]) expect(statSync(join(dataDir, file)).mode & 0o077).toBe(0);
  const wrongPassword = Object.assign(new URL(up.database_url), { password: "wrong" }).href;
  await expect(sql(wrongPassword, "select")).rejects.toThrow("password authentication failed");

  const postgres = `http://${new URL(up.database_url).host}`;
  for (const url of [up.url, up.temporal_ui_url, `http://${up.temporal_address}`, postgres]) {
    expect((await up.api.post("/webhooks", { url })).body.status).toBeOneOf([400, 422]);
  }

  const second = start();
  expect(await second.exited).toBe(1);
  expect(second.output()).toContain(`Already running on ${dataDir}, at ${up.url}`);
});

test("two Temporal servers that choose one port for their UI each end up with their own", async (context) => {
  async function clusterShown(dataDir) {
    const server = await startTemporal({ dataDir, ui: true });
    context.onTestFinished(() => server.stop());
    return (await (await fetch(`${server.uiUrl}/api/v1/cluster-info`)).json()).clusterId;
  }
  const folder = scratchFolder();
  const first = clusterShown(folder);
  // Its ports are chosen by now, and not yet bound.
  await until(() => existsSync(join(folder, "temporal.log")));
  expect(new Set(await Promise.all([first, clusterShown(scratchFolder())])).size).toBe(2);
});
