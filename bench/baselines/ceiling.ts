// Accepts, signs and POSTs, and stores nothing.
import { setTimeout as sleep } from "node:timers/promises";
import { createFront, type Endpoint, type Event, listen } from "./front.ts";
import { send } from "./send.ts";

/** As many as Hookwright opens to an endpoint by default. */
const OPEN_PER_ENDPOINT = 20;

const lanes = new Map<Endpoint, { waiting: Event[]; open: number }>();

function enqueue(endpoint: Endpoint, event: Event): void {
  const lane = lanes.get(endpoint) ?? { waiting: [], open: 0 };
  lanes.set(endpoint, lane);
  lane.waiting.push(event);
  if (lane.open < OPEN_PER_ENDPOINT) drain();

  async function drain(): Promise<void> {
    lane.open++;
    for (let next = lane.waiting.shift(); next; next = lane.waiting.shift()) {
      if (!(await send(endpoint, next.id, next.body)).succeeded)
        sleep(1000, next).then((again) => enqueue(endpoint, again));
    }
    lane.open--;
  }
}

await listen(
  createFront({
    async publish(events) {
      for (const event of events) for (const endpoint of event.endpoints) enqueue(endpoint, event);
    },
  }),
);
