import fc from "fast-check";
import { expect, test } from "vitest";
import { CAPACITY, createLoad } from "../../src/activities/load.ts";
import { createStalls } from "../../src/activities/stalls.ts";
import { createTurns } from "../../src/dispatch/turns.ts";

test("tenants take turns, and within each its endpoints do, however many each has", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 6 });
  const property = fc.property(sizes, (endpoints) => {
    const turns = createTurns();
    for (const [tenant, count] of endpoints.entries()) {
      for (let i = 0; i < 2 * count; i++) turns.add({ tenant: `${tenant}`, endpointId: `ep_${tenant}.${i % count}` });
    }
    expect(turns.size()).toBe(endpoints.reduce((sum, count) => sum + count));
    for (let round = 0; round < 20; round++) {
      for (const [tenant, count] of endpoints.entries()) {
        const turn = turns.take();
        expect(turn).toEqual({ tenant: `${tenant}`, endpointId: `ep_${tenant}.${round % count}` });
        if (turn) turns.add(turn);
      }
    }
  });
  fc.assert(property, { seed: 1 });
});

test("up to 1,900 hung endpoints leave room for another, and a worker never exceeds its capacity", () => {
  const property = fc.property(fc.integer({ min: 1, max: 1900 }), (hung) => {
    const load = createLoad();
    let open = 0;
    for (let round = 0; round < 200; round++) {
      for (let i = 0; i < hung; i++) {
        if (load.room(`ep_${i}`) === 0) continue;
        load.change(`ep_${i}`, 1, 1000);
        open++;
      }
    }
    expect(open).toBeLessThan(CAPACITY);
    expect(load.room("ep_healthy")).toBeGreaterThan(0);
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});

test("one endpoint alone can use the highest max_concurrency", () => {
  const load = createLoad();
  load.change("ep_a", 199, 0);
  expect(load.room("ep_a")).toBeGreaterThan(0);
});

test("an endpoint has stalled when it is far slower than it was, and until it answers again", () => {
  const stalls = createStalls();
  const stalledAt = (now) => stalls.has("ep_a", now);
  stalls.sent("ep_a", 0);
  expect([stalledAt(900), stalledAt(1100)]).toEqual([false, true]);
  stalls.ended("ep_a", { timedOut: false, ms: 3000 }, 3000);
  expect(stalledAt(60_000)).toBe(false);
  stalls.sent("ep_a", 60_000);
  expect([stalledAt(65_000), stalledAt(67_000)]).toEqual([false, true]);
  stalls.ended("ep_a", { timedOut: true, ms: 30_000 }, 90_000);
  expect(stalledAt(200_000)).toBe(true);
  stalls.sent("ep_a", 200_000);
  stalls.ended("ep_a", { timedOut: false, ms: 5 }, 200_005);
  expect(stalledAt(200_006)).toBe(false);
});
