import { Context } from "@temporalio/activity";
import type { Counts, Within } from "./run.ts";

/** A workflow costs as much as 200 first attempts do, so batches of 1,000 would lose a sixth of the rate. */
export const BATCH_SIZE = 10_000;

/** A batch takes work until it is about full, has had nothing to do for a moment, or has been open too long. */
const MIN_ROOM = 50;
const LINGER_MS = 100;
const MAX_OPEN_MS = 10_000;
const HEARTBEAT_MS = 1_000;

export interface OpenBatch extends Within {
  room: number;
  linger: NodeJS.Timeout;
  /** Keeps the batch running until `fill` has resolved and its runs have ended. */
  take(fill: () => Promise<{ rows: number; sent: Promise<unknown> }>): Promise<void>;
}

export interface BatchActivities {
  sendBatch(id: string): Promise<Counts>;
}

/** `open` lists the batches in this process that can take work, oldest first. The dispatcher fills them. */
export function createBatchActivities(open: Set<OpenBatch>, onOpen: () => void): BatchActivities {
  return {
    async sendBatch(id) {
      const activity = Context.current();
      const work: Promise<unknown>[] = [];
      const closesAt = performance.now() + MAX_OPEN_MS;
      const isOver = (): boolean => batch.room < MIN_ROOM || performance.now() > closesAt;
      let sending = 0;
      let close = (): void => {};
      const closed = new Promise<void>((resolve) => {
        close = () => {
          open.delete(batch);
          resolve();
        };
      });
      const batch: OpenBatch = {
        id,
        room: BATCH_SIZE,
        linger: setTimeout(() => (isOver() || sending === 0 ? close() : batch.linger.refresh()), LINGER_MS),
        counts: { succeeded: 0, failed: 0 },
        cancelled: activity.cancellationSignal,
        async take(fill) {
          const filled = fill();
          sending++;
          work.push(
            filled
              .then(({ sent }) => sent)
              .catch(() => {})
              .then(() => sending--),
          );
          const { rows } = await filled;
          batch.room -= rows;
          if (isOver()) close();
          // Those behind this one were started for the same stream of work.
          if (rows > 0) for (const other of open) other.linger.refresh();
        },
      };
      // Temporal delivers a cancellation only in answer to a heartbeat.
      const heartbeat = setInterval(() => activity.heartbeat(batch.counts), HEARTBEAT_MS);
      batch.cancelled.addEventListener("abort", close);
      open.add(batch);
      onOpen();

      await closed;
      clearTimeout(batch.linger);
      await Promise.all(work);
      clearInterval(heartbeat);
      return batch.counts;
    },
  };
}
