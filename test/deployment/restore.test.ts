import { delimiter } from "node:path";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { postgresPrograms } from "../../src/cli/servers/postgres-programs.ts";
import { startTemporal } from "../../src/cli/servers/temporal.ts";
import {
  commandsUnder,
  createDatabase,
  scratchFolder,
  startProgram,
  startReceiver,
  startStack,
  until,
} from "../support/index.ts";

test("a backup restored beside an empty Temporal finishes its pending deliveries", async ({ onTestFinished }) => {
  const [backUp, restore] = commandsUnder("docs/operating.md", "Backup and restore");
  const folder = scratchFolder();
  async function type(commands, databaseUrl) {
    const PATH = (await postgresPrograms()) + delimiter + process.env.PATH;
    const shell = startProgram("bash", ["-ec", commands], { PATH, HOOKWRIGHT_DATABASE_URL: databaseUrl }, folder);
    expect(await shell.exited, shell.output()).toBe(0);
  }

  const receiver = await startReceiver(({ attempt, body }) => (attempt === 1 && body.includes("sleeping") ? 500 : 200));
  onTestFinished(receiver.stop);
  const before = await startStack({ HOOKWRIGHT_RETRY_SCHEDULE: "20s" }, "api");
  const worker = await before.addCopy({ role: "worker" });
  const { body: endpoint } = await before.api.post("/webhooks", { url: receiver.url });
  const publish = (api, type) =>
    api.post("/events/batch", { events: Array.from({ length: 10 }, (_, data) => ({ type, data })) });
  const log = async (api) => (await api.get("/deliveries")).body.data;

  await publish(before.api, "done");
  await publish(before.api, "sleeping");
  await until(async () => (await log(before.api)).every(({ attempts }) => attempts.length === 1));
  await worker.kill("SIGTERM");
  await publish(before.api, "waiting");
  await type(backUp, before.databaseUrl);
  await before.stop();
  expect(receiver.requests).toHaveLength(20);

  const database = await createDatabase({ empty: true });
  const temporal = await startTemporal({ dataDir: folder });
  await type(restore, database.url);
  const after = await startStack({
    ...before.env,
    HOOKWRIGHT_DATABASE_URL: database.url,
    TEMPORAL_ADDRESS: temporal.address,
  });
  onTestFinished(() => after.stop().then(() => temporal.stop()));
  await publish(after.api, "new");

  await until(async () => (await log(after.api)).every(({ status }) => status === "succeeded"), 120_000);
  const deliveries = await log(after.api);
  expect(deliveries).toHaveLength(40);
  for (const { event_type, attempts } of deliveries) {
    expect(attempts.map(({ status_code }) => status_code)).toEqual(event_type === "sleeping" ? [500, 200] : [200]);
  }
  expect(receiver.requests).toHaveLength(50);
  for (const { body, headers } of receiver.requests) new Webhook(endpoint.secret).verify(body, headers);
  const feed = await after.api.get(`/webhooks/${endpoint.id}/events`);
  expect(feed.body.data).toHaveLength(40);
});
