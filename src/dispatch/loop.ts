import { setTimeout as sleep } from "node:timers/promises";
import { safeError } from "../db/connect.ts";
import type { Log } from "../domain/runtime.ts";

export interface Loop {
  /** Runs the step soon, or once more if it is running. */
  kick(): void;
  /** Resolves when the step is no longer running. */
  stop(): Promise<void>;
}

const BACK_OFF_MS = 500;

/**
 * Runs `step`, one at a time: when kicked, and after the milliseconds that it returns, if it returns any.
 * A step that throws is run again, and logged once for as long as it keeps throwing.
 */
export function startLoop(name: string, log: Log, step: () => Promise<number | undefined>): Loop {
  let stopped = false;
  let kicked = false;
  let resume = (): void => {};

  async function run(): Promise<void> {
    let failing = false;
    await sleep(0);
    while (!stopped) {
      kicked = false;
      try {
        const pause = await step();
        if (failing) log.info({}, `${name} works again`);
        failing = false;
        if (kicked || stopped || pause === 0) continue;
        let timer: NodeJS.Timeout | undefined;
        await new Promise<void>((resolve) => {
          resume = resolve;
          if (pause !== undefined) timer = setTimeout(resolve, pause);
        });
        clearTimeout(timer);
      } catch (error) {
        if (!failing) log.warn({ cause: safeError(error).message }, `${name} failed, and will be tried again`);
        failing = true;
        await sleep(BACK_OFF_MS);
      }
    }
  }

  const running = run();
  return {
    kick() {
      kicked = true;
      resume();
    },
    stop() {
      stopped = true;
      resume();
      return running;
    },
  };
}
