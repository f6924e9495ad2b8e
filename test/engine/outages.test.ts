import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, inject, test } from "vitest";
import { startTemporal } from "../../src/cli/servers/temporal.ts";
import { createDatabase, startProxy, until } from "../support/index.ts";
import { codes, customer, failsOnce, MODES, ownStack } from "./support.ts";

const OUTAGE_MS = 20_000;

describe.concurrent.each(MODES)("an outage of our own (%s)", (mode) => {
  test("without Postgres for 20 s, publishing gets 503, and work resumes with no attempt used up", async (t) => {
    const database = await createDatabase({ empty: true });
    const postgres = await startProxy(database.url);
    t.onTestFinished(() => database.drop().finally(postgres.stop));
    const stack = await ownStack(t, mode, { HOOKWRIGHT_DATABASE_URL: postgres.target });
    const retrying = await customer(t, stack.api, failsOnce);
    const held = await customer(t, stack.api, () => {
      postgres.cut();
      return 200;
    });
    await retrying.publish();
    await until(async () => (await retrying.log())[0].attempts.length);
    await held.publish();
    await held.received(1);

    const refused = await stack.api.post("/events", held.event);
    t.expect([refused.status, refused.headers.has("retry-after")]).toEqual([503, true]);
    const ready = await fetch(`${stack.url}/readyz`);
    t.expect([ready.status, await ready.text()]).toEqual([503, t.expect.stringMatching(/postgres/i)]);
    await sleep(OUTAGE_MS);
    postgres.restore();

    t.expect((await retrying.settled()).map(codes)).toEqual([[500, 200]]);
    t.expect((await held.settled()).map(codes)).toEqual([[200]]);
    t.expect([retrying.requests.length, held.requests.length]).toEqual([2, 1]);
  });

  test("without Temporal for 20 s, publishing gets 202, and all goes out afterwards", async (t) => {
    const temporal = await startProxy(inject("temporalAddress"));
    t.onTestFinished(temporal.stop);
    const stack = await ownStack(t, mode, { TEMPORAL_ADDRESS: temporal.target });
    const shop = await customer(t, stack.api);
    await shop.publish();
    await shop.settled();

    temporal.cut();
    for (let second = 0; second < OUTAGE_MS / 1000; second++) {
      t.expect((await stack.api.post("/events", shop.event)).status).toBe(202);
      await sleep(1000);
    }
    temporal.restore();

    t.expect((await shop.settled()).map(codes)).toEqual(Array(21).fill([200]));
    t.expect(shop.requests).toHaveLength(21);
  });

  test("when Temporal comes back empty, a sleeper resumes from its attempts, and can be searched for", async (t) => {
    const fresh = () => mkdtempSync(join(inject("scratchDir"), "temporal-"));
    let temporal = await startTemporal({ dataDir: fresh() });
    t.onTestFinished(() => temporal.stop());
    const env = { TEMPORAL_ADDRESS: temporal.address, HOOKWRIGHT_RETRY_SCHEDULE: "8s" };
    const stack = await ownStack(t, mode, env);
    const shop = await customer(t, stack.api, failsOnce);
    const [id] = await shop.publish();
    await shop.asleep(stack.temporal);

    await temporal.stop();
    temporal = await startTemporal({ dataDir: fresh(), port: temporal.port });

    t.expect((await shop.settled()).map(codes)).toEqual([[500, 200]]);
    await until(async () => (await stack.temporal.workflow.count(`HookwrightEvent = '${id}'`)).count === 1);
  });

  test("a sleeper whose workflow is terminated resumes from its attempts", async (t) => {
    const stack = await ownStack(t, mode, { HOOKWRIGHT_RETRY_SCHEDULE: "8s" });
    const shop = await customer(t, stack.api, failsOnce);
    await shop.publish();
    await (await shop.asleep(stack.temporal)).workflow.terminate();

    t.expect((await shop.settled()).map(codes)).toEqual([[500, 200]]);
    t.expect(shop.requests).toHaveLength(2);
  });
});
