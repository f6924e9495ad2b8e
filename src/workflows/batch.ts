import { proxyActivities } from "@temporalio/workflow";
import type { BatchActivities } from "../activities/batch.ts";
import type { Counts } from "../activities/run.ts";

const { sendBatch } = proxyActivities<BatchActivities>({
  summary: "Make attempts",
  // The heartbeat is what notices a dead worker.
  startToCloseTimeout: "1d",
  scheduleToStartTimeout: "1m",
  heartbeatTimeout: "10s",
  // The rows of a batch that dies are admitted again when their leases lapse.
  retry: { maximumAttempts: 1 },
});

/**
 * The first attempts of up to ten thousand deliveries. One that has to retry gets a workflow of its own,
 * unless the batch is busy and the retry is due within seconds: that goes in a later batch.
 */
export function batch(id: string): Promise<Counts> {
  return sendBatch(id);
}
