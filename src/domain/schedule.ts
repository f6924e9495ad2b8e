import { HOUR, MINUTE, SECOND } from "./duration.ts";

/** The nine gaps between ten attempts: 75 h 35 min, which outlasts a weekend. */
export const DEFAULT_SCHEDULE: number[] = [
  5 * SECOND,
  5 * MINUTE,
  30 * MINUTE,
  2 * HOUR,
  5 * HOUR,
  10 * HOUR,
  14 * HOUR,
  20 * HOUR,
  24 * HOUR,
];

/** Spreads out the retries of deliveries that failed together. */
const JITTER = 0.1;

/**
 * Milliseconds from a failed attempt to the next, or undefined when out of retries.
 * `step` counts the attempts before the failed one in this run of the schedule; `draw` is uniform in [0, 1).
 */
export function retryGap(schedule: number[], step: number, draw: number, retryAfterMs: number): number | undefined {
  const gap = schedule[step];
  if (gap === undefined) return undefined;
  return Math.max(Math.round(gap * (1 + JITTER * (2 * draw - 1))), Math.ceil(retryAfterMs));
}
