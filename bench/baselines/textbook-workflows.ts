import {
  condition,
  continueAsNew,
  defineSignal,
  getExternalWorkflowHandle,
  proxyActivities,
  setHandler,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Endpoint } from "./front.ts";
import type * as sending from "./send.ts";
import type * as storing from "./store.ts";

const { send, recordAttempt } = proxyActivities<typeof sending & typeof storing>({ startToCloseTimeout: "1 minute" });

const outcome = defineSignal<[succeeded: boolean]>("outcome");

export async function delivery(endpoint: Endpoint, eventId: string, body: string): Promise<void> {
  for (let number = 1; number <= 10; number++) {
    const attempt = await send(endpoint, eventId, body);
    await recordAttempt(attempt, number);
    await getExternalWorkflowHandle(`endpoint/${endpoint.id}`).signal(outcome, attempt.succeeded);
    if (attempt.succeeded) return;
    await sleep("1 second");
  }
}

export async function entity(failures = 0): Promise<void> {
  setHandler(outcome, (succeeded) => {
    failures = succeeded ? 0 : failures + 1;
  });
  await condition(() => workflowInfo().continueAsNewSuggested);
  await continueAsNew<typeof entity>(failures);
}
