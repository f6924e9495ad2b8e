import type { EndpointId } from "../domain/ids.ts";

/** The requests that one worker keeps open at most. */
export const CAPACITY = 2_000;

/** An endpoint may hold one part in this many of what is still free, which at rest covers any `max_concurrency`. */
const SHARE_OF_FREE = 8;

/** Past this many bytes of open payloads, only endpoints with no request open get one. */
const MAX_BYTES = 256 * 1024 * 1024;

/** What this worker has open. Hung endpoints stop getting slots as it fills, which leaves some for all the others. */
export interface Load {
  /** How many more requests the endpoint may open here. */
  room(endpointId: EndpointId): number;
  change(endpointId: EndpointId, requests: number, bytes: number): void;
}

export function createLoad(): Load {
  const open = new Map<EndpointId, number>();
  const total = { requests: 0, bytes: 0 };
  return {
    room(endpointId) {
      const free = CAPACITY - total.requests;
      if (free <= 0) return 0;
      const share = total.bytes > MAX_BYTES ? 1 : Math.max(1, Math.floor(free / SHARE_OF_FREE));
      return Math.max(0, share - (open.get(endpointId) ?? 0));
    },
    change(endpointId, requests, bytes) {
      total.requests += requests;
      total.bytes += bytes;
      const count = (open.get(endpointId) ?? 0) + requests;
      if (count > 0) open.set(endpointId, count);
      else open.delete(endpointId);
    },
  };
}
