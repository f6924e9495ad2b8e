import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../../src/domain/duration.ts";
import { assess, SLICES, sliceMs } from "../../src/domain/window.ts";

fc.configureGlobal({ seed: 1, numRuns: 300 });

const rule = { windowMs: 6 * HOUR, minFailures: 10, failureRate: 0.5, disables: true };
const SLICE = 30 * MINUTE;
const NOW = Date.UTC(2027, 0, 2, 10, 10);

/** `[attempts, failures]` for each slice, ending with the present one. */
const latest = (...slices: [number, number][]) =>
  slices.map(([attempts, failures], i) => ({ start: NOW - (slices.length - 1 - i) * SLICE, attempts, failures }));
const times = (count: number, slice: [number, number]) => Array.from({ length: count }, () => slice);

describe("the rule", () => {
  test("disables exactly at its three thresholds", () => {
    const { disable, conditions } = assess(latest(...times(4, [4, 2]), ...times(2, [2, 1])), NOW, rule);
    expect(disable).toBe(true);
    expect(conditions).toEqual({
      failures: { value: 10, threshold: 10, met: true },
      failureRate: { value: 0.5, threshold: 0.5, met: true },
      badSlices: { value: 6, threshold: 6, met: true },
    });
  });

  test.each([
    ["failures", latest(...times(9, [1, 1]))],
    ["failureRate", latest([10_000, 0], ...times(6, [2, 2]))],
    ["badSlices", latest(...times(5, [1000, 1000]))],
  ])("does not disable when only %s falls short", (short, tallies) => {
    const { disable, conditions } = assess(tallies, NOW, rule);
    expect(disable).toBe(false);
    expect(Object.entries(conditions).flatMap(([name, { met }]) => (met ? [] : [name]))).toEqual([short]);
  });

  test("only reports when it is switched off", () => {
    expect(assess(latest(...times(12, [9, 9])), NOW, { ...rule, disables: false })).toMatchObject({
      disable: false,
      failing: true,
      badSlices: 12,
    });
  });

  test("holds slices to the operator's failure rate too", () => {
    expect(assess(latest(...times(6, [10, 3])), NOW, { ...rule, failureRate: 0.3 }).disable).toBe(true);
  });

  test.each([
    ["an empty window", [], false, false],
    ["nine failures", latest([9, 9]), false, false],
    ["ten failures", latest([10, 10]), true, false],
    ["ten failures, then a quiet slice", latest([10, 10], [0, 0]), true, false],
    ["ten failures, then a success", latest([10, 10], [1, 0]), false, true],
  ])("%s: failing and recovered", (_, tallies, failing, recovered) => {
    expect(assess(tallies, NOW, rule)).toMatchObject({ failing, recovered });
  });
});

describe("for any tallies", () => {
  const tally = (from: number, to: number) =>
    fc
      .record({ start: fc.integer({ min: from, max: to }), failures: fc.nat(20), successes: fc.nat(10) })
      .map(({ start, failures, successes }) => ({ start, failures, attempts: failures + successes }));
  const tallies = fc.array(tally(NOW - 8 * HOUR, NOW + HOUR), { maxLength: 60, size: "max" });

  test("there are twelve aligned slices, and the last holds the present", () => {
    fc.assert(
      fc.property(fc.integer({ min: 1000, max: 1000 * HOUR }), fc.nat(), (windowMs, later) => {
        const width = sliceMs({ windowMs });
        const { slices, nextSliceAt } = assess([], NOW + later, { ...rule, windowMs });
        expect(nextSliceAt % width).toBe(0);
        expect(nextSliceAt - NOW - later).toSatisfy((left: number) => left > 0 && left <= width);
        expect(slices.map(({ start }) => (nextSliceAt - start) / width)).toEqual([
          12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1,
        ]);
      }),
    );
  });

  test("each attempt in the window counts once, in any order, and no other counts", () => {
    fc.assert(
      fc.property(tallies, (all) => {
        const assessment = assess(all, NOW, rule);
        const inside = all.filter(
          ({ start }) => start >= Date.UTC(2027, 0, 2, 4, 30) && start < Date.UTC(2027, 0, 2, 10, 30),
        );
        expect(assess(inside.toReversed(), NOW, rule)).toEqual(assessment);
        expect(assessment.attempts).toBe(inside.reduce((sum, { attempts }) => sum + attempts, 0));
        expect(assessment.failures).toBe(inside.reduce((sum, { failures }) => sum + failures, 0));
        expect(assess(assessment.slices, NOW, rule)).toEqual(assessment);
      }),
    );
  });

  test("a success never disables, and a failure never spares", () => {
    fc.assert(
      fc.property(tallies, fc.nat(SLICES - 1), (all, age) => {
        const before = assess(all, NOW, rule).disable;
        const plus = (failures: number) =>
          assess([...all, { start: NOW - age * SLICE, attempts: 1, failures }], NOW, rule);
        expect(plus(before ? 1 : 0).disable).toBe(before);
      }),
    );
  });

  test("an outage of two hours never disables, however busy", () => {
    fc.assert(
      fc.property(fc.array(tally(0, 2 * HOUR), { maxLength: 60, size: "max" }), fc.nat(6 * HOUR), (outage, ago) => {
        const shifted = outage.map((each) => ({ ...each, start: NOW - ago + each.start }));
        return !assess(shifted, NOW, rule).disable;
      }),
    );
  });

  test("it is never both failing and recovered, and a quiet window forgets all", () => {
    fc.assert(
      fc.property(tallies, (all) => {
        const { failing, recovered } = assess(all, NOW, rule);
        expect(failing && recovered).toBe(false);
        expect(assess(all, NOW + HOUR + rule.windowMs, rule).attempts).toBe(0);
      }),
    );
  });
});
