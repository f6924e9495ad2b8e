// The usual Temporal design on the SDK's defaults: a workflow for each delivery, started from the request, with an
// activity that sends, one that records, and a signal to the endpoint's workflow.
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { NativeConnection, Worker } from "@temporalio/worker";
import { createFront, listen } from "./front.ts";
import { send } from "./send.ts";
import { recordAttempt, storeEvents } from "./store.ts";

const address = process.env.TEMPORAL_ADDRESS;
const taskQueue = "textbook";
const { workflow } = new Client({ connection: await Connection.connect({ address }) });

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowBundle: { codePath: join(import.meta.dirname, "textbook-bundle.js") },
  activities: { send, recordAttempt },
});

const app = createFront({
  register: ({ id }) => workflow.start("entity", { workflowId: `endpoint/${id}`, taskQueue }),
  async publish(events) {
    await storeEvents(events);
    const deliveries = events.flatMap(({ id, body, endpoints }) =>
      endpoints.map((endpoint) => ({
        workflowId: `delivery/${id}/${endpoint.id}`,
        taskQueue,
        args: [endpoint, id, body],
      })),
    );
    await Promise.all(deliveries.map((options) => workflow.start("delivery", options)));
  },
});

await Promise.all([worker.run(), listen(app)]);
