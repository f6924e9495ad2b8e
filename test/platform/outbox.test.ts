import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import { afterAll, beforeAll, expect, test } from "vitest";
import { PublishError, publish, publishBatch } from "../../src/outbox/index.ts";
import { type Receiver, type Stack, startReceiver, startStack, until } from "../support/index.ts";
import { addEndpoint, ODD_JSON } from "./helpers.ts";

let stack: Stack;
let pool: pg.Pool;
let receiver: Receiver;

beforeAll(async () => {
  [stack, receiver] = await Promise.all([startStack(), startReceiver()]);
  pool = new pg.Pool({ connectionString: stack.databaseUrl });
  // Dropping the database can overtake the closing of a connection.
  pool.on("error", () => {});
});
afterAll(async () => {
  await pool.end();
  await Promise.all([stack.stop(), receiver.stop()]);
});

async function begin() {
  const client = await pool.connect();
  await client.query("BEGIN");
  return Object.assign(client, { finish: (how: string) => client.query(how).finally(() => client.release()) });
}

const arrival = (id: string) => until(() => receiver.requests.find((request) => request.id === id));

test("a commit delivers the bytes given, and a rollback leaves no trace", async () => {
  const endpoint = await addEndpoint(stack.api, receiver.url);
  const event = { type: "payout.paid", tenant: endpoint.tenant, json: ODD_JSON, idempotency_key: "k" };
  const undone = await begin();
  const { id: undoneId } = await publish(undone, event);
  await undone.finish("ROLLBACK");
  const tx = await begin();
  const published = await publish(tx, event);
  await tx.finish("COMMIT");

  expect(published).toMatchObject({ delivery_count: 1, repeated: false });
  expect((await arrival(published.id)).body).toContain(`"data":${ODD_JSON}}`);
  expect((await stack.api.get(`/events/${undoneId}`)).status).toBe(404);
  expect(await endpoint.deliveries()).toHaveLength(1);
});

test("it joins a drizzle transaction", async () => {
  const { tenant, deliveries } = await addEndpoint(stack.api, receiver.url);
  const event = { type: "a", tenant, data: { note: "$1 'x'" }, occurred_at: new Date(0) };
  const db = drizzle(pool);
  await expect(db.transaction((tx) => publish(tx, event).then(() => tx.rollback()))).rejects.toThrow("Rollback");
  const [{ id }] = await db.transaction((tx) => publishBatch(tx, [event, event]));
  expect(JSON.parse((await arrival(id)).body)).toMatchObject({
    data: event.data,
    occurred_at: "1970-01-01T00:00:00.000Z",
  });
  expect(await deliveries()).toHaveLength(2);

  const failure = await db.transaction((tx) => publish(tx, event), { accessMode: "read only" }).catch((error) => error);
  expect(failure.code).toBe("25006");
  expect(JSON.stringify([failure, failure.message])).not.toContain("note");
});

test("it takes one round trip, and a refusal leaves the transaction usable", async () => {
  const { tenant } = await addEndpoint(stack.api, receiver.url);
  await stack.api.put("/event-types/typed", { description: "", schema: { required: ["amount"] } });
  const tx = await begin();
  const kept = await publish(tx, { type: "a", tenant, data: 1, idempotency_key: "k" });
  const refusals = [
    [{ type: "a", tenant, data: 2, idempotency_key: "k" }, "idempotency_key was already used"],
    [{ type: "typed", data: {} }, "data.amount is required"],
    [{ type: "a", tenant: "a\0", data: 1 }, "tenant must not"],
    [{ type: "a", data: undefined }, "data is required"],
    [{ type: "a", data: 1n }, "data cannot be written as JSON"],
    [{ type: "a", json: "{" }, "json is not valid JSON"],
    [{ type: "a", json: "1", data: 1 }, "json must be"],
    [{ type: "a", data: "x".repeat(2 ** 20) }, "data must be at most 1 MiB"],
    [{ type: "a", data: 1, occurred_at: new Date(Number.NaN) }, "occurred_at must be"],
    [{ type: "a", data: 1, idempotencyKey: "k" }, "idempotencyKey is not a known field"],
  ] as const;
  for (const [event, words] of refusals) {
    const error = await publish(tx, event).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(PublishError);
    expect(error.message).toContain(words);
  }
  let trips = 0;
  await publish({ query: (text, values) => ++trips && tx.query(text, values) }, { type: "typed", data: { amount: 1 } });
  expect(trips).toBe(1);
  await tx.finish("COMMIT");
  await arrival(kept.id);
});

test("the feed's cursor does not pass an event that commits late", async () => {
  const endpoint = await addEndpoint(stack.api, receiver.url);
  const tx = await begin();
  const late = await publish(tx, { type: "a", tenant: endpoint.tenant, data: 1 });
  const [early] = await endpoint.publish();
  const first = (await stack.api.get(`${endpoint.path}/events`)).body;
  expect(first).toMatchObject({ data: [{ id: early }], has_more: false });
  await tx.finish("COMMIT");
  const next = (await stack.api.get(`${endpoint.path}/events?cursor=${first.next_cursor}`)).body;
  expect(next.data).toMatchObject([{ id: late.id }]);
});

test("an event that commits after its endpoint was disabled and enabled waits for a replay", async () => {
  const endpoint = await addEndpoint(stack.api, receiver.url);
  const tx = await begin();
  const { id } = await publish(tx, { type: "a", tenant: endpoint.tenant, data: 1 });
  await endpoint.disable();
  await endpoint.enable();
  await tx.finish("COMMIT");
  const cancelled = await until(async () => (await endpoint.deliveries("status=cancelled"))[0]);
  expect(cancelled).toMatchObject({ reason: "endpoint_disabled", attempts: [] });
  await endpoint.replay();
  await arrival(id);
});

test("the grants in docs/outbox.md are enough", async () => {
  const [, grants] = /```sql\n([^`]+)```/.exec(await readFile("docs/outbox.md", "utf8")) ?? [];
  const { tenant } = await addEndpoint(stack.api, receiver.url);
  const role = `app_${randomBytes(6).toString("hex")}`;
  const tx = await begin();
  await tx.query(`CREATE ROLE ${role}; ${grants.replaceAll("my_app", role)}; SET LOCAL ROLE ${role}`);
  const event = { type: "a", tenant, data: 1, idempotency_key: "k" };
  expect(await publishBatch(tx, [event, event])).toMatchObject([{ delivery_count: 1 }, { repeated: true }]);
  await expect(publish(tx, { ...event, data: 2 })).rejects.toThrow("already used");
  await expect(tx.query("SELECT credentials FROM hookwright.endpoints")).rejects.toThrow("permission denied");
  await tx.finish("ROLLBACK");
});

test("it loads neither Temporal nor the server", () => {
  const script = `await import("hookwright/outbox");
    console.log(Object.keys((await import("node:module")).createRequire(process.cwd() + "/").cache).join("\\n"))`;
  const loaded = execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" });
  expect(loaded).toContain("node_modules/ajv/");
  expect(loaded).not.toMatch(/@temporalio|fastify|@grpc|undici/);
});
