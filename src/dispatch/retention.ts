import type { Queryable } from "../db/connect.ts";
import { expireEvents } from "../db/platform/erase.ts";
import { HOUR } from "../domain/duration.ts";

/**
 * Gives a function that removes one batch of expired events, and says whether there may be more.
 * It goes on from where it left off, and comes back to the events that it had to keep only once an hour.
 */
export function createRetention(db: Queryable, retentionMs: number): (now: number) => Promise<boolean> {
  let after = "";
  let rescanAt = 0;
  return async (now) => {
    const last = await expireEvents(db, after, now - retentionMs, now);
    if (last) after = last;
    else if (now >= rescanAt) {
      after = "";
      rescanAt = now + Math.min(HOUR, retentionMs);
    }
    return last !== null;
  };
}
