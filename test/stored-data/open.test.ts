import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Client, Connection } from "@temporalio/client";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { startPostgres } from "../../src/cli/servers/postgres.ts";
import {
  ANY_PORTS,
  devIsUp,
  ROOT,
  scratchFolder,
  sql,
  startHookwright,
  startReceiver,
  until,
} from "../support/index.ts";
import { DATA, KEYS, RECEIVER, SECRET } from "./keys.ts";

const STORED = join(ROOT, "test/stored/data");

test.for(readdirSync(STORED))("dev opens the data of %s whole, and finishes its work", async (version, t) => {
  const dataDir = scratchFolder();
  const read = (name) => readFileSync(join(STORED, version, name));
  const receiver = await startReceiver();
  t.onTestFinished(receiver.stop);
  const postgres = await startPostgres({ dataDir });
  await sql(postgres.url, gunzipSync(read("postgres.sql.gz")).toString().replaceAll(RECEIVER, receiver.url));
  await postgres.stop();
  for (const name of readdirSync(join(STORED, version)).filter((file) => file.startsWith("temporal"))) {
    writeFileSync(join(dataDir, name.replace(".gz", "")), gunzipSync(read(name)));
  }
  writeFileSync(join(dataDir, "keys.json"), JSON.stringify(KEYS));

  const dev = startHookwright(["dev"], { ...ANY_PORTS, HOOKWRIGHT_DATA_DIR: dataDir, HOOKWRIGHT_RETENTION: "3650d" });
  t.onTestFinished(() => dev.kill());
  const { api, temporal_address } = await devIsUp(dev, dataDir);
  const first = async (path) => (await api.get(path)).body.data[0];

  // The run that was asleep ends it, and not a new one made by repair.
  const connection = await Connection.connect({ address: temporal_address });
  t.onTestFinished(() => connection.close());
  const workflow = new Client({ connection }).workflow.getHandle(
    (await first("/deliveries?tenant=sleeping")).workflow_id,
  );
  expect(await workflow.result()).toMatchObject({ status: "succeeded" });
  expect((await workflow.fetchHistory()).events?.some((event) => event.timerStartedEventAttributes)).toBe(true);
  expect(await first("/deliveries?tenant=sleeping")).toMatchObject({
    attempts: [{ status_code: 500 }, { status_code: 200 }],
  });

  for (const tenant of ["rejected", "missed"]) {
    const { id } = await first(`/webhooks?tenant=${tenant}`);
    await api.patch(`/webhooks/${id}`, { status: "enabled" });
    expect((await api.post(`/webhooks/${id}/replay`, {})).body.total).toBe(1);
  }
  await until(async () => (await api.get("/deliveries?status=succeeded")).body.data.length === 4);
  expect(receiver.requests.map(({ path }) => path).sort()).toEqual(["/missed", "/rejected", "/sleeping"]);
  for (const { body, headers } of receiver.requests) {
    new Webhook(SECRET).verify(body, headers);
    expect([body.endsWith(`"data":${DATA}}`), headers["x-shop"]]).toEqual([true, "north"]);
  }

  const event = `{"type":"order.paid","tenant":"succeeded","idempotency_key":"first","data":${DATA}}`;
  const { id } = (await api.post("/events", event)).body;
  const feed = `/webhooks/${(await first("/webhooks?tenant=succeeded")).id}/events`;
  expect((await api.as(read("token.txt").toString()).get(feed)).body.data).toMatchObject([{ id }]);
  expect((await api.post("/events", { type: "order.paid", data: {} })).body.detail).toContain("data.b");
});
