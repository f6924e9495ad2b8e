import type { DeliveryId } from "../domain/ids.ts";
import { type Attempt, createAttempt } from "./attempt.ts";
import type { WorkerContext } from "./context.ts";
import { createLoad, type Load } from "./load.ts";
import { createRecorder, type Recorder } from "./recorder.ts";
import { createStalls, type Stalls } from "./stalls.ts";

/** What both dispatch modes send and record with. */
export interface Courier extends WorkerContext {
  attempt: Attempt;
  recorder: Recorder;
  load: Load;
  stalls: Stalls;
  /** The deliveries that an activity here is busy with. One can outlast the local activity that began it. */
  underWay: Map<DeliveryId, Promise<void>>;
}

export function createCourier(context: WorkerContext): Courier {
  const stalls = createStalls();
  return {
    stalls,
    ...context,
    attempt: createAttempt(context, stalls),
    recorder: createRecorder(context),
    load: createLoad(),
    underWay: new Map(),
  };
}
