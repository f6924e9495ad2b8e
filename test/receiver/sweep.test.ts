import { randomUUID } from "node:crypto";
import { join } from "node:path";
import fc from "fast-check";
import { Pool } from "undici";
import { afterAll, beforeAll, test } from "vitest";
import { encodeCursor } from "../../src/api/paging.ts";
import { freePort } from "../../src/cli/servers/ports.ts";
import { envelope } from "../../src/domain/envelope.ts";
import {
  createDatabase,
  type Stack,
  startProgram,
  startReceiver,
  startStack,
  type TestDatabase,
  until,
} from "../support/index.ts";
import { gate, openInbox, record, signed } from "./support.ts";

let stack: Stack;
let database: TestDatabase;
beforeAll(async () => {
  [stack, database] = await Promise.all([startStack(), createDatabase({ empty: true })]);
});
afterAll(() => Promise.all([stack.stop(), database.drop()]));

/** An endpoint whose requests go to `answer`, and so never to the kit. */
async function addEndpoint(context, answer) {
  const receiver = await startReceiver(answer);
  context.onTestFinished(() => receiver.stop());
  const tenant = randomUUID();
  const { id, secret } = (await stack.api.post("/webhooks", { url: receiver.url, tenant })).body;
  const { token } = (await stack.api.post("/tokens", { tenant, scope: "reconcile" })).body;
  const log = async () => (await stack.api.get(`/webhooks/${id}/deliveries`)).body.data;
  return {
    id,
    tenant,
    secret,
    receiver,
    log,
    feed: { url: stack.url, token, endpointId: id },
    attempted: () => until(async () => (await log()).every((delivery) => delivery.attempts.length > 0)),
    publish: async (data = "1") =>
      (await stack.api.post("/events", `{"tenant":"${tenant}","type":"t","data":${data}}`)).body.id,
    unacknowledged: async () => (await stack.api.get(`/webhooks/${id}/events?unacknowledged=true`)).body.data,
  };
}

test.concurrent("the sweep brings back what a 401 lost, byte for byte, and acknowledges it", async (context) => {
  const endpoint = await addEndpoint(context, () => 401);
  const seen = [];
  const { inbox } = await openInbox(database.url, context, { handlers: { t: (event) => seen.push(event) } });
  const data = '{"b":1.10, "2":9007199254740993,"a":1e400,"s":"é 日本 🙂 \\u0000"}';
  await endpoint.publish(data);
  await endpoint.attempted();

  context.expect(await inbox.reconcile(endpoint.feed)).toEqual({ missed: 1, early: 0 });
  context.expect(await endpoint.unacknowledged()).toEqual([]);
  context.expect(await inbox.reconcile(endpoint.feed)).toEqual({ missed: 0, early: 0 });
  inbox.start();
  await until(() => seen.length);
  context.expect([seen[0].rawData, seen[0].body.toString()]).toEqual([data, endpoint.receiver.requests[0].body]);
  context.expect(await inbox.metrics()).toContain("hookwright_receiver_missed_events_total 1\n");
});

test.concurrent("it reaches back before the first start only when given `since`", async (context) => {
  const endpoint = await addEndpoint(context, () => 401);
  const since = new Date();
  await endpoint.publish();
  await endpoint.attempted();
  const first = await openInbox(database.url, context);
  await endpoint.publish();
  await endpoint.attempted();
  const { inbox } = await openInbox(database.url, context, { schema: first.schema });
  context.expect((await inbox.reconcile(endpoint.feed)).missed).toBe(1);
  context.expect((await inbox.reconcile({ ...endpoint.feed, since })).missed).toBe(1);
  await context.expect(inbox.reconcile({ ...endpoint.feed, since: "2027-01-02 10:00" })).rejects.toThrow(/zone/);
});

test.concurrent("with a cursor from before the retention period, it says so and starts again", async (context) => {
  const endpoint = await addEndpoint(context, () => 200);
  const { inbox, pool, logs } = await openInbox(database.url, context);
  await inbox.reconcile(endpoint.feed);
  const expired = encodeCursor({ endpoint: endpoint.id, after: [0, "z"], unacknowledged: false, at: 0 });
  await pool.query("update cursors set cursor = $1", [expired]);
  await endpoint.publish();
  await endpoint.attempted();
  context.expect(await inbox.reconcile(endpoint.feed)).toEqual({ missed: 1, early: 0 });
  await inbox.reconcile(endpoint.feed);
  context.expect(logs.filter(({ message }) => message.includes("retention"))).toHaveLength(1);
});

test.concurrent("an event on its way is taken in, but neither reported nor cancelled", async (context) => {
  const { open, opened } = gate();
  const endpoint = await addEndpoint(context, () => opened);
  const { inbox } = await openInbox(database.url, context);
  await endpoint.publish();
  await endpoint.receiver.received(1);
  context.expect(await inbox.reconcile(endpoint.feed)).toEqual({ missed: 0, early: 1 });
  context.expect((await inbox.stats()).missed).toBe(0);
  context.expect(await endpoint.log()).toMatchObject([{ status: "pending" }]);

  // Its answer then goes astray. The cursor is past it, so only the pass for stragglers can stop its retries.
  open(401);
  await endpoint.attempted();
  context.expect(await endpoint.unacknowledged()).toHaveLength(1);
  context.expect(await inbox.reconcile(endpoint.feed)).toEqual({ missed: 0, early: 0 });
  context.expect(await endpoint.unacknowledged()).toEqual([]);
});

test.concurrent("on an interval, it finds what was answered 200 and dropped, and outlives a refusal", async (context) => {
  const endpoint = await addEndpoint(context, () => 200);
  const { inbox, effects, logs } = await openInbox(database.url, context, { handlers: { t: record } });
  inbox.start({ reconcile: { ...endpoint.feed, token: "wrong", everyMs: 50 } });
  await until(() => logs.filter(({ message }) => message.includes("sweep failed")).length > 1);
  await inbox.stop();
  inbox.start({ reconcile: { ...endpoint.feed, everyMs: 50 } });
  const id = await endpoint.publish();
  await until(async () => (await effects()).length);
  context.expect(await effects()).toEqual([id]);
});

test("5,000 shuffled, repeated and withheld events, and ten kills, leave every resource right", async (context) => {
  const [EVENTS, ACCOUNTS, KILLS] = [5000, 50, 10];
  const endpoint = await addEndpoint(context);
  // Disabled, it gets no requests from Hookwright, but its feed has every event. The test plays the sender.
  await stack.api.patch(`/webhooks/${endpoint.id}`, { status: "disabled" });
  const { inbox, column, effects } = await openInbox(database.url, context, {
    schema: "killed",
    handlers: { "account.updated": () => context.expect.unreachable("only the killed process runs handlers") },
  });
  await column("create table accounts (id integer primary key, state integer)");

  const events = Array.from({ length: EVENTS }, (_, n) => ({
    tenant: endpoint.tenant,
    type: "account.updated",
    occurred_at: new Date(Date.UTC(2027, 0, 1) + n),
    data: { account: n % ACCOUNTS, state: n },
  }));
  const ids = [];
  for (let n = 0; n < EVENTS; n += 1000) {
    ids.push(
      ...(await stack.api.post("/events/batch", { events: events.slice(n, n + 1000) })).body.data.map(({ id }) => id),
    );
  }
  const shuffled = (list) =>
    fc.sample(fc.shuffledSubarray(list, { minLength: list.length }), { seed: 6, numRuns: 1 })[0];
  // Some accounts' latest events are among the withheld, so their state depends on the sweep.
  const sent = [...events.keys()].filter((n) => n % 20 !== 19);
  const queue = shuffled([...sent, ...shuffled(sent).slice(0, Math.ceil(EVENTS / 3))]);

  const port = await freePort();
  const env = { DATABASE_URL: database.url, SECRET: endpoint.secret, PORT: String(port) };
  async function start() {
    const started = startProgram(process.execPath, [join(import.meta.dirname, "killed-receiver.mjs")], env);
    context.onTestFinished(() => started.kill("SIGKILL"));
    await started.until(() => started.output().includes("ready"));
    return started;
  }
  let running = start();
  let [answered, kills] = [0, 0];
  const killEvery = Math.floor(queue.length / (KILLS + 1));
  const connections = new Pool(`http://127.0.0.1:${port}`);
  context.onTestFinished(() => connections.destroy());
  async function sender() {
    for (let n = queue.pop(); n !== undefined; n = queue.pop()) {
      const { type, occurred_at, data } = events[n];
      const body = envelope({ id: ids[n], type, occurredAt: occurred_at.getTime(), data: JSON.stringify(data) });
      await until(async () => {
        await running;
        const response = await connections.request({ path: "/", ...signed(endpoint.secret, body, { id: ids[n] }) });
        await response.body.dump();
        return response.statusCode === 204;
      });
      if (++answered % killEvery === 0 && kills < KILLS) {
        kills++;
        running = running.then((victim) => victim.kill("SIGKILL")).then(start);
      }
    }
  }
  await Promise.all(Array.from({ length: 20 }, sender));

  context.expect(await inbox.reconcile(endpoint.feed)).toEqual({ missed: EVENTS / 20, early: 0 });
  await until(async () => (await inbox.stats()).incomplete === 0, 240_000);
  const latest = events.slice(-ACCOUNTS).map(({ data }) => data.state);
  context.expect(await column("select state from accounts order by id")).toEqual(latest);
  const done = await column("select id from events where status = 'done' order by id");
  context.expect((await effects()).sort()).toEqual(done);
  context
    .expect(await column("select count(*)::integer from events where status in ('done', 'stale')"))
    .toEqual([EVENTS]);
  context.expect([kills, (await inbox.stats()).missed]).toEqual([KILLS, EVENTS / 20]);
  // Some kills fell while an event was being handled.
  context.expect(await column("select id from events where tries > 1")).not.toEqual([]);
}, 360_000);
