import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { sql, startReceiver, startStack, until } from "../support/index.ts";

const ENDPOINTS = 4;

test.for(["per-delivery", "batched"])(
  "%s: workers join and leave under load, and nothing is lost or repeated",
  async (dispatch, { onTestFinished }) => {
    // Slow enough that requests are open whenever a worker is told to stop.
    const receiver = await startReceiver(() => sleep(150, 200));
    const stack = await startStack({ HOOKWRIGHT_DISPATCH: dispatch, HOOKWRIGHT_LOG_LEVEL: "debug" }, "api");
    onTestFinished(() => receiver.stop().then(stack.stop));
    const addWorker = () => stack.addCopy({ role: "worker" });
    const workers = await Promise.all([addWorker(), addWorker(), addWorker()]);
    for (let n = 0; n < ENDPOINTS; n++) await stack.api.post("/webhooks", { url: `${receiver.url}/${n}` });

    const expected = [];
    let publishing = true;
    async function publish() {
      while (publishing) {
        const { status, body } = await stack.api.post("/events", { type: "payout.paid", data: {} });
        expect(status).toBe(202);
        for (let n = 0; n < ENDPOINTS; n++) expected.push(`${body.id}/${n}`);
        await until(() => expected.length - receiver.requests.length < 100);
      }
    }
    const publisher = publish();
    const moreRequests = (count) => receiver.received(receiver.requests.length + count);

    await moreRequests(300);
    workers.push(await addWorker());
    await moreRequests(300);
    expect(await workers[0].kill("SIGTERM")).toBe(0);
    await moreRequests(300);
    publishing = false;
    await publisher;

    const unfinished = () => sql(stack.databaseUrl, "select from hookwright.deliveries where status <> 'succeeded'");
    await until(async () => (await unfinished()).length === 0, 120_000);
    expect(receiver.requests.map(({ id, path }) => id + path).sort()).toEqual(expected.sort());

    await Promise.all(workers.map((worker) => worker.kill("SIGTERM")));
    const shares = workers.map((worker) => worker.logs().match(/"msg":"attempt"/g)?.length ?? 0);
    console.log(`${dispatch}: ${expected.length} deliveries, shared ${shares.join(", ")}`);
    for (const share of shares) expect(share).toBeGreaterThan(0);
  },
);
