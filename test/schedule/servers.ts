import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Client } from "@temporalio/client";
import { TestWorkflowEnvironment } from "@temporalio/testing";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { inject } from "vitest";
import type { TemporalTarget } from "../../src/dispatch/worker.ts";
import { ROOT } from "../support/index.ts";
import { timeSkippingExecutable } from "../support/time-skipping.ts";

/** A Temporal server whose time can be moved on, with the clock that the product must be handed to keep up. */
export interface SkippingServer {
  name: string;
  client: Client;
  target: Omit<TemporalTarget, "namespace" | "taskQueue">;
  clock(): number;
  /** `workflowIds` are those that may be asleep. */
  skip(ms: number, workflowIds: string[]): Promise<void>;
  stop(): Promise<void>;
}

async function timeSkippingServer(): Promise<SkippingServer> {
  const server = { executable: await timeSkippingExecutable(), startupTimeout: "60s" } as const;
  const env = await TestWorkflowEnvironment.createTimeSkipping({ server });
  let ahead = 0;
  const catchUp = (serverTime: number) => {
    ahead = Math.max(ahead, serverTime - Date.now());
  };
  return {
    name: "Temporal's time-skipping server",
    client: env.client,
    target: {
      connection: { address: env.address },
      interceptors: {
        // Activities run in the middle of a skip, and must see the time that it has reached.
        activity: [
          ({ info }) => {
            catchUp(info.currentAttemptScheduledTimestampMs);
            return {};
          },
        ],
      },
    },
    clock: () => Date.now() + ahead,
    async skip(ms) {
      await env.sleep(ms);
      catchUp(await env.currentTimeMs());
    },
    stop: () => env.teardown(),
  };
}

export async function devServer(address: string): Promise<SkippingServer> {
  const env = await TestWorkflowEnvironment.createFromExistingServer({ address });
  const bundle = join(mkdtempSync(join(inject("scratchDir"), "bundle-")), "workflows.js");
  const { code } = await bundleWorkflowCode({
    workflowsPath: join(ROOT, "src/workflows/index.ts"),
    workflowInterceptorModules: [join(import.meta.dirname, "skippable-timers.ts")],
    logger: new DefaultLogger("WARN"),
  });
  writeFileSync(bundle, code);
  let ahead = 0;
  return {
    name: "the dev server, with shortened timers",
    client: env.client,
    target: { connection: { address }, bundle },
    clock: () => Date.now() + ahead,
    async skip(ms, workflowIds) {
      ahead += ms;
      // Some have ended.
      await Promise.allSettled(workflowIds.map((id) => env.client.workflow.getHandle(id).signal("skip", ms)));
    },
    stop: () => env.teardown(),
  };
}

/** The time-skipping server where it can be had. `HOOKWRIGHT_TEST_SERVER=dev` asks for the other. */
export async function bestServer(): Promise<SkippingServer> {
  const fallback = () => devServer(inject("temporalAddress"));
  if (process.env.HOOKWRIGHT_TEST_SERVER === "dev") return fallback();
  return timeSkippingServer().catch((error) => {
    console.warn(`No time-skipping server: ${error.message}`);
    return fallback();
  });
}
