const TICK_MS = 100;
/** Shorter gaps between ticks are the ordinary work of a busy process. */
const STANDSTILL_MS = 1_000;

let tickedAt = performance.now();
let total = 0;

/** How long this process has stood still in all, frozen or blocked. Take the difference of two readings. */
export function stoodStillMs(): number {
  const now = performance.now();
  if (now - tickedAt > STANDSTILL_MS) total += now - tickedAt;
  tickedAt = now;
  return total;
}

setInterval(stoodStillMs, TICK_MS).unref();
