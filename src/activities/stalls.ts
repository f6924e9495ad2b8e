import { LRUCache } from "lru-cache";
import type { EndpointId } from "../domain/ids.ts";

/** Which endpoints have stopped answering, as far as this worker has seen. */
export interface Stalls {
  sent(endpointId: EndpointId, now: number): void;
  ended(endpointId: EndpointId, result: { timedOut: boolean; ms: number }, now: number): void;
  has(endpointId: EndpointId, now: number): boolean;
}

interface Seen {
  open: number;
  /** Its latest answer, or the sending of a request when none was open. */
  progressAt: number;
  usualMs: number;
  timedOut: boolean;
}

/** An endpoint has stalled when it is silent for this long, and for twice as long as its latest answer took. */
const SILENCE_MS = 1_000;

export function createStalls(): Stalls {
  const endpoints = new LRUCache<EndpointId, Seen>({ max: 10_000 });
  return {
    sent(endpointId, now) {
      const seen = endpoints.get(endpointId);
      if (!seen) endpoints.set(endpointId, { open: 1, progressAt: now, usualMs: 0, timedOut: false });
      else if (seen.open++ === 0) seen.progressAt = now;
    },
    ended(endpointId, { timedOut, ms }, now) {
      const seen = endpoints.peek(endpointId);
      if (!seen) return;
      seen.open = Math.max(0, seen.open - 1);
      seen.timedOut = timedOut;
      if (timedOut) return;
      seen.progressAt = now;
      seen.usualMs = ms;
    },
    has(endpointId, now) {
      const seen = endpoints.peek(endpointId);
      if (!seen) return false;
      return seen.timedOut || (seen.open > 0 && now - seen.progressAt > Math.max(SILENCE_MS, 2 * seen.usualMs));
    },
  };
}
