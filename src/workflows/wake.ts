import { condition, defineSignal, setCurrentDetails, setDefaultSignalHandler, setHandler } from "@temporalio/workflow";

/** Means only "read your row again", as does any other signal, so one that is lost, late or repeated does no harm. */
export const wakeSignal = defineSignal("wake");

/** Our own faults, such as Postgres being away, are retried for as long as they last. */
export const UNTIL_IT_WORKS = { initialInterval: "1s", maximumInterval: "10s" } as const;

export interface Alarm {
  /** Set by a signal. The workflow clears it before it reads. */
  rang: boolean;
  /** Waits for a signal, or for `ms` if that is given, and shows why in the Temporal UI. */
  wait(why: string, ms?: number): Promise<void>;
}

export function listenForWake(): Alarm {
  const alarm: Alarm = {
    rang: false,
    async wait(why, ms) {
      if (alarm.rang || (ms !== undefined && ms <= 0)) return;
      if (ms === undefined) {
        setCurrentDetails(why);
        await condition(() => alarm.rang);
      } else {
        const until = new Date(Date.now() + ms).toISOString().replace(/T(.{8}).*/, " $1Z");
        const summary = `${why}. Sleeps until ${until}`;
        setCurrentDetails(summary);
        await condition(() => alarm.rang, Math.ceil(ms), { summary });
      }
      setCurrentDetails("");
    },
  };
  const ring = (): void => {
    alarm.rang = true;
  };
  setHandler(wakeSignal, ring, { description: "Read the state in Postgres again" });
  setDefaultSignalHandler(ring);
  return alarm;
}
