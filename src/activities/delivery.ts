import { type Beginning, beginAttempt } from "../db/engine/begin.ts";
import { cancelDeliveries } from "../db/engine/cancel.ts";
import type { AttemptRecord } from "../db/engine/record.ts";
import type { Next } from "../domain/delivery.ts";
import { envelope } from "../domain/envelope.ts";
import { type DeliveryId, newId, pairOf } from "../domain/ids.ts";
import { leaseMs } from "./context.ts";
import type { Courier } from "./courier.ts";

export interface DeliveryActivities {
  /** Makes the attempt that is due, if one is. A receiver's failure is a result; only our own faults throw. */
  attemptDelivery(id: DeliveryId, draw: number): Promise<Next>;
  cancelDelivery(id: DeliveryId): Promise<void>;
}

/** How often a workflow looks again at a delivery that another worker is sending. */
const YIELD_MS = 5_000;

export function createDeliveryActivities(courier: Courier, onBegun: (id: DeliveryId) => void): DeliveryActivities {
  const { db, settings, clock, load, recorder } = courier;

  function after({ reason, next, code, error }: AttemptRecord, step: number, schedule: number[]): Next {
    if (next === undefined) return { do: "end", status: reason ? "exhausted" : "succeeded", reason: reason ?? null };
    const cause = code === undefined ? error?.split(":")[0] : `HTTP ${code}`;
    return { do: "sleep", ms: next - clock(), why: `Attempt ${step + 1} of ${schedule.length + 1} failed (${cause})` };
  }

  async function send(
    { lease, step, schedule: kept, payload }: Beginning & { do: "send" },
    draw: number,
  ): Promise<Next> {
    const schedule = kept ?? settings.retrySchedule;
    const plan = {
      eventId: payload.id,
      body: Buffer.from(envelope(payload)),
      sendAt: lease.sendAt,
      step,
      schedule,
      draw,
    };
    let made: AttemptRecord | undefined;
    load.change(lease.endpointId, 1, plan.body.length);
    try {
      made = await courier.attempt(lease, plan);
    } finally {
      load.change(lease.endpointId, -1, -plan.body.length);
      const unsent = made ? [] : [payload.id];
      await recorder.write({ endpoint: lease.endpointId, holder: lease.holder, slots: 0, unsent }, made);
    }
    return made ? after(made, step, schedule) : { do: "park" };
  }

  return {
    async attemptDelivery(id, draw) {
      const pair = pairOf(id);
      const room = load.room(pair.endpointId) > 0;
      const row = await beginAttempt(db, pair, {
        holder: newId("lease"),
        room,
        leaseMs: leaseMs(settings),
        now: clock(),
      });
      onBegun(id);
      switch (row.do) {
        case "send":
          return send(row, draw);
        case "wait":
          return { do: "sleep", ms: row.until - clock(), why: `Attempt ${row.step} failed` };
        case "yield":
          return { do: "sleep", ms: Math.min(row.until - clock(), YIELD_MS), why: "Another worker holds the attempt" };
        default:
          return row;
      }
    },

    async cancelDelivery(id) {
      const { endpointId, eventId } = pairOf(id);
      await cancelDeliveries(db, endpointId, [eventId], "operator", clock());
    },
  };
}
