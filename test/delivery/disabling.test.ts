import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Assessment } from "../../src/domain/window.ts";
import { type Stack, startStack, until } from "../support/index.ts";
import { MODES, scene, stopReceivers } from "./scene.ts";

// Two seconds here stand for a slice of half an hour.
const SLICE_MS = 2000;
const SETTINGS = { HOOKWRIGHT_DISABLE_WINDOW: "24s", HOOKWRIGHT_RETRY_SCHEDULE: "10ms,330ms,1h" };
const MINUTES_TO_ATTEMPT = [0, 0, 5];

const stacks = new Map<string, Stack>();

beforeAll(async () => {
  await Promise.all(
    MODES.map(async (mode) => stacks.set(mode, await startStack({ ...SETTINGS, HOOKWRIGHT_DISPATCH: mode }))),
  );
});
afterAll(() => Promise.all([...stacks.values()].map((stack) => stack.stop()).concat(stopReceivers())));

describe.concurrent.each(MODES)("%s", (mode) => {
  const stack = () => stacks.get(mode) as Stack;
  const workflow = (id: string) => stack().temporal.workflow.getHandle(id);

  test.each<[string, (minute: number) => boolean]>([
    ["dead", () => true],
    ["ten minutes up and ten minutes down", (minute) => minute % 20 >= 10],
  ])("an endpoint that is %s is disabled by its workflow", async (_, isDown) => {
    // Each event carries its minute, so that a busy machine changes no answer.
    const { receiver, endpoint } = await scene(stack().api, ({ body, attempt }) =>
      isDown(JSON.parse(body).data + MINUTES_TO_ATTEMPT[attempt - 1]) ? 500 : 200,
    );
    const enabled = async () => (await endpoint.read()).status === "enabled";
    for (let minute = 0; await enabled(); minute += 5) {
      const pause = sleep(SLICE_MS / 4);
      const id = await endpoint.publish(String(minute));
      await until(async () => receiver.requests.some((request) => request.id === id) || !(await enabled()));
      await pause;
    }

    const { disabled_reason, disabled_at } = await endpoint.read();
    expect(disabled_reason).toBe("failure_rate");
    expect(Date.parse(disabled_at) - receiver.requests[0].at).toBeGreaterThanOrEqual(4 * SLICE_MS);
    const { events } = await workflow(`endpoint/${endpoint.id}`).fetchHistory();
    const activities = events?.map((event) => event.activityTaskScheduledEventAttributes?.activityType?.name);
    expect(activities).toContain("disableEndpoint");

    const { data: deliveries } = (await stack().api.get(`${endpoint.path}/deliveries?limit=250`)).body;
    for (const { status, reason, attempts, workflow_id } of deliveries) {
      if (status === "succeeded") continue;
      expect([status, reason]).toEqual(["cancelled", "endpoint_disabled"]);
      if (attempts.length > 1) await workflow(workflow_id).result();
    }
  });

  test("a short outage leaves an endpoint enabled", async () => {
    const EVENTS = 10;
    const { receiver, endpoint } = await scene(stack().api, async ({ attempt }) => {
      // All fail at one moment, however slowly they came.
      await receiver.received(EVENTS);
      return attempt === 1 ? 503 : 200;
    });
    const events = Array.from({ length: EVENTS }, () => ({ tenant: endpoint.tenant, type: "order.paid", data: {} }));
    await stack().api.post("/events/batch", { events });

    const entity = workflow(`endpoint/${endpoint.id}`);
    const { conditions } = await until(async () => {
      const window = await entity.query<Assessment>("window");
      return window.attempts === 2 * EVENTS && window;
    });
    expect(conditions).toMatchObject({
      failures: { met: true },
      failureRate: { met: true },
      badSlices: { met: false },
    });
    expect((await endpoint.read()).status).toBe("enabled");
    expect(receiver.requests).toHaveLength(2 * EVENTS);
  });
});
