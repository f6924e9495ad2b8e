import { safeError } from "../db/connect.ts";
import type { DeliveryId } from "../domain/ids.ts";
import { createBatchActivities, type OpenBatch } from "./batch.ts";
import type { Courier } from "./courier.ts";
import { createDeliveryActivities } from "./delivery.ts";
import { createEndpointActivities } from "./endpoint.ts";
import { createReplayActivities } from "./replay.ts";

/** What the activities need of the dispatcher in their process. */
export interface Links {
  openBatches: Set<OpenBatch>;
  onBatchOpen(): void;
  onAttemptBegun(id: DeliveryId): void;
  signalDelivery(id: DeliveryId): Promise<void>;
}

type Activity = (...args: never[]) => Promise<unknown>;

export function createActivities(courier: Courier, links: Links): Record<string, Activity> {
  const activities: Record<string, Activity> = {
    ...createDeliveryActivities(courier, links.onAttemptBegun),
    ...createEndpointActivities(courier, links.signalDelivery),
    ...createReplayActivities(courier),
    ...createBatchActivities(links.openBatches, links.onBatchOpen),
  };
  // What an activity throws is kept in the workflow's history.
  const guarded = Object.entries(activities).map(([name, run]): [string, Activity] => [
    name,
    (...args) => run(...args).catch((error) => Promise.reject(safeError(error))),
  ]);
  return Object.fromEntries(guarded);
}
