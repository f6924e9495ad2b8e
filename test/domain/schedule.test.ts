import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DAY, formatDuration, HOUR, MINUTE, parseDuration } from "../../src/domain/duration.ts";
import { judge } from "../../src/domain/response.ts";
import { retryAfterMs } from "../../src/domain/retry-after.ts";
import { DEFAULT_SCHEDULE, retryGap } from "../../src/domain/schedule.ts";

fc.configureGlobal({ seed: 1, numRuns: 500 });

const draws = fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true });
const schedules = fc.array(fc.integer({ min: 0, max: 30 * DAY }), { minLength: 1, maxLength: 20 });

describe("the schedule", () => {
  test("is ten attempts over 75 h 35 min by default", () => {
    expect(DEFAULT_SCHEDULE.map(formatDuration).join()).toBe("5s,5m,30m,2h,5h,10h,14h,20h,1d");
    expect(DEFAULT_SCHEDULE.reduce((sum, gap) => sum + gap)).toBe(75 * HOUR + 35 * MINUTE + 5000);
  });

  test("gives whole milliseconds within a tenth of each step, then ends", () => {
    fc.assert(
      fc.property(schedules, draws, (schedule, draw) => {
        schedule.forEach((planned, step) => {
          const gap = retryGap(schedule, step, draw, 0) as number;
          expect(Number.isInteger(gap)).toBe(true);
          expect(Math.abs(gap - planned)).toBeLessThanOrEqual(planned / 10 + 0.51);
        });
        expect(retryGap(schedule, schedule.length, draw, HOUR)).toBeUndefined();
      }),
    );
  });

  test("spreads the draws evenly over the whole range", () => {
    const gaps = [0, 0.25, 0.5, 0.75, 0.999999].map((draw) => retryGap([1000], 0, draw, 0));
    expect(gaps).toEqual([900, 950, 1000, 1050, 1100]);
  });

  test("waits for the longer of Retry-After and the jittered step", () => {
    fc.assert(
      fc.property(fc.nat(8), draws, fc.nat(DAY), (step, draw, asked) => {
        const plain = retryGap(DEFAULT_SCHEDULE, step, draw, 0) as number;
        expect(retryGap(DEFAULT_SCHEDULE, step, draw, asked)).toBe(Math.max(plain, asked));
      }),
    );
  });
});

describe("Retry-After", () => {
  const now = Date.UTC(2027, 0, 2, 10);

  test.each([
    ["120", 2 * MINUTE],
    [" 120 ", 2 * MINUTE],
    ["1.5", 1500],
    ["9999999999", DAY],
    ["9".repeat(400), DAY],
    ["Sat, 02 Jan 2027 11:00:00 GMT", HOUR],
    ["Sat, 02 Jan 2027 13:00:00 +0200", HOUR],
    ["Saturday, 02-Jan-27 11:00:00 GMT", HOUR],
    ["Sat Jan  2 11:00:00 2027", HOUR],
    ["Sun, 02 Jan 2028 11:00:00 GMT", DAY],
    ["Fri, 01 Jan 2027 11:00:00 GMT", 0],
    ["Sat, 99 Jan 2027 11:00:00 GMT", 0],
    ["2027-01-02 11:00:00", 0],
    ["-1", 0],
    ["soon", 0],
    ["", 0],
  ])("%.40s is %d ms", (retryAfter, ms) => {
    expect(retryAfterMs({ statusCode: 429, retryAfter }, now)).toBe(ms);
  });

  test("counts on 429 and 503 only", () => {
    const statuses = Array.from({ length: 400 }, (_, i) => 200 + i);
    expect(statuses.filter((statusCode) => retryAfterMs({ statusCode, retryAfter: "5" }, now))).toEqual([429, 503]);
  });

  test("is between nothing and a day for any text", () => {
    fc.assert(
      fc.property(fc.oneof(fc.string(), fc.double().map(String)), (retryAfter) => {
        const ms = retryAfterMs({ statusCode: 503, retryAfter }, now);
        return Number.isInteger(ms) && ms >= 0 && ms <= DAY;
      }),
    );
  });
});

test.each([
  [[200, 202, 204, 299], "succeeded", "succeeded"],
  [[301, 302, 304, 307, 308], "retry", "retry"],
  [[408, 429, 500, 503, 599, 999, null], "retry", "retry"],
  [[410], "gone", "gone"],
  [[400, 401, 403, 404, 422, 499], "rejected", "retry"],
])("the statuses %j are %s, and %s with retry_client_errors", (statuses, plain, lenient) => {
  for (const status of statuses) expect([judge(status, false), judge(status, true)]).toEqual([plain, lenient]);
});

describe("durations", () => {
  test("are read as people write them", () => {
    const texts = ["5s", " 1.5 H ", "30d", "250ms", ".5m", "0s"];
    expect(texts.map(parseDuration)).toEqual([5000, 1.5 * HOUR, 30 * DAY, 250, 30_000, 0]);
  });

  test.each(["", "5", "s", "-5s", "5 weeks", "1e3s", "5constructor", `${"9".repeat(30)}d`])("%j is refused", (text) => {
    expect(parseDuration(text)).toBeUndefined();
  });

  test("are shown in at most two units", () => {
    const lengths = [0, 250, 5000, 312_400, 2 * HOUR + 59_000, 26.5 * HOUR];
    expect(lengths.map(formatDuration)).toEqual(["0s", "250ms", "5s", "5m 12s", "2h", "1d 2h"]);
  });
});
