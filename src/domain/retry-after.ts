import { DAY, SECOND } from "./duration.ts";
import type { Result } from "./response.ts";

const LONGEST_WAIT = DAY;

const SECONDS = /^\d+(\.\d+)?$/;
// Date.parse alone would read "-1" as a date, and one with no zone as local time. These are HTTP's three forms.
const ZONED_DATE = /^[a-z]{3,9}, \d{1,2}[ -][a-z]{3}[ -](\d{2}|\d{4}) \d\d:\d\d:\d\d (GMT|UTC|[+-]\d{4})$/i;
const ASCTIME_DATE = /^[a-z]{3} [a-z]{3} {1,2}\d{1,2} \d\d:\d\d:\d\d \d{4}$/i;

function askedMs(value: string, now: number): number {
  if (SECONDS.test(value)) return Number(value) * SECOND;
  if (ZONED_DATE.test(value)) return Date.parse(value) - now;
  if (ASCTIME_DATE.test(value)) return Date.parse(`${value} GMT`) - now;
  return 0;
}

/** How long the receiver asked us to wait; 0 when it did not ask, or the request does not count. */
export function retryAfterMs(
  { statusCode, retryAfter }: Pick<Result, "statusCode" | "retryAfter">,
  now: number,
): number {
  if (retryAfter === null || (statusCode !== 429 && statusCode !== 503)) return 0;
  const asked = askedMs(retryAfter.trim(), now);
  return asked > 0 ? Math.min(Math.ceil(asked), LONGEST_WAIT) : 0;
}
