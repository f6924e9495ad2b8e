import { setTimeout as sleep } from "node:timers/promises";

/** Polls `check` until it returns something truthy, and returns that. A throw counts as "not yet". */
export async function until<T>(
  check: () => T | Promise<T>,
  timeoutMs = 120_000,
): Promise<Exclude<T, false | null | undefined>> {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  for (let pause = 10; Date.now() < deadline; pause = Math.min(pause * 1.5, 200)) {
    try {
      const value = await check();
      if (value) return value as Exclude<T, false | null | undefined>;
    } catch (error) {
      cause = error;
    }
    await sleep(pause);
  }
  throw new Error(`Still waiting after ${timeoutMs} ms for: ${check}`, { cause });
}
