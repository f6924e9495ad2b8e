import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../../src/domain/duration.ts";
import { DEFAULT_SCHEDULE, retryGap } from "../../src/domain/schedule.ts";
import { assess, sliceMs, type Tally } from "../../src/domain/window.ts";

const rule = { windowMs: 6 * HOUR, minFailures: 10, failureRate: 0.5, disables: true };
const RUNS = 20;

type Random = () => number;

/** Times count from the start of the trouble, before which every attempt succeeds. */
interface Endpoint {
  arrivals(random: Random): number[];
  fails(attempt: { at: number; count: number; random: Random }): boolean;
}

function seeded(seed: number): Random {
  let count = 0;
  return () => createHash("sha256").update(`${seed}/${count++}`).digest().readUInt32BE() / 2 ** 32;
}

/** Poisson arrivals, from a full window before the trouble. */
function sixtyAnHour(random: Random) {
  const gap = () => -Math.log(1 - random()) * MINUTE;
  const arrivals = [];
  for (let at = -rule.windowMs; at < 24 * HOUR; at += gap()) arrivals.push(at);
  return arrivals;
}

/** Hours until the rule disables the endpoint, judged after each failure as the endpoint workflow does. */
function run(endpoint: Endpoint, seed: number) {
  const random = seeded(seed);
  const width = sliceMs(rule);
  const origin = random() * width;
  const due = endpoint.arrivals(random).map((at) => ({ at, step: 0 }));
  const tallies = new Map<number, Tally>();
  for (let count = 0; ; count++) {
    const next = due.shift();
    if (!next) return Number.POSITIVE_INFINITY;
    const { at, step } = next;
    const start = Math.floor((origin + at) / width) * width;
    const tally = tallies.get(start) ?? { start, attempts: 0, failures: 0 };
    tallies.set(start, tally);
    tally.attempts++;
    if (at < 0 || !endpoint.fails({ at, count, random })) continue;
    tally.failures++;
    if (assess([...tallies.values()], origin + at, rule).disable) return at / HOUR;
    const gap = retryGap(DEFAULT_SCHEDULE, step, random(), 0);
    if (gap === undefined) continue;
    due.splice(due.findLastIndex((other) => other.at <= at + gap) + 1, 0, { at: at + gap, step: step + 1 });
  }
}

const runs = (endpoint: Endpoint) => Array.from({ length: RUNS }, (_, seed) => run(endpoint, seed));

test.each<[string, Endpoint]>([
  ["one event fails through its whole schedule", { arrivals: () => [0], fails: () => true }],
  [
    "500 events come during a one-minute outage",
    { arrivals: () => Array.from({ length: 500 }, (_, i) => (i * MINUTE) / 500), fails: ({ at }) => at < MINUTE },
  ],
  ["it is down for two hours", { arrivals: sixtyAnHour, fails: ({ at }) => at < 2 * HOUR }],
  ["20% of attempts fail at random", { arrivals: sixtyAnHour, fails: ({ random }) => random() < 0.2 }],
])("an endpoint stays enabled when %s", (_, endpoint) => {
  expect(runs(endpoint).filter(Number.isFinite)).toEqual([]);
});

test.each<[string, number, number, Endpoint["fails"]]>([
  ["it is dead", 2, 3, () => true],
  ["two attempts in three fail", 2.5, 3.75, ({ count }) => count % 3 < 2],
  ["it is ten minutes up, ten minutes down", 2, 6, ({ at }) => Math.floor(at / (10 * MINUTE)) % 2 === 1],
  ["every other attempt fails", 5.25, 6.25, ({ count }) => count % 2 === 0],
])("when %s, an endpoint is disabled after %d to %d hours", (_, soonest, latest, fails) => {
  const hours = runs({ arrivals: sixtyAnHour, fails });
  expect(Math.min(...hours)).toBeGreaterThanOrEqual(soonest);
  expect(Math.max(...hours)).toBeLessThanOrEqual(latest);
});

test("a new endpoint that is dead from the start has at least two hours", () => {
  const hours = runs({ arrivals: (random) => sixtyAnHour(random).filter((at) => at >= 0), fails: () => true });
  expect(Math.min(...hours)).toBeGreaterThanOrEqual(2);
  expect(Math.max(...hours)).toBeLessThanOrEqual(3);
});
