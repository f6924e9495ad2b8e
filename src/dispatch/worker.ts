import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import {
  DefaultLogger,
  makeTelemetryFilterString,
  NativeConnection,
  type NativeConnectionOptions,
  Runtime,
  Worker,
  type WorkerOptions,
} from "@temporalio/worker";
import type { OpenBatch } from "../activities/batch.ts";
import { leaseMs, type WorkerContext } from "../activities/context.ts";
import { type Courier, createCourier } from "../activities/courier.ts";
import { createActivities } from "../activities/index.ts";
import { CAPACITY } from "../activities/load.ts";
import type { Log } from "../domain/runtime.ts";
import { listChores } from "./chores.ts";
import { type Dispatcher, startDispatcher } from "./dispatcher.ts";
import { startLoop } from "./loop.ts";
import { createStarter } from "./starter.ts";

export interface TemporalTarget {
  connection: NativeConnectionOptions;
  namespace: string;
  taskQueue: string;
  interceptors?: WorkerOptions["interceptors"];
  /** The path of a workflow bundle, in place of the built one. */
  bundle?: string;
}

export interface RunningWorker {
  /** Why it cannot deliver at the moment, if it cannot. */
  problem(): string | undefined;
  /** Takes no more work, and lets open attempts finish. */
  stop(): Promise<void>;
}

const BUNDLE = fileURLToPath(new URL("../../dist/workflow-bundle.js", import.meta.url));
const RECONNECT_MS = 1_000;
const HEALTH_EVERY_MS = 2_000;
const HEALTH_WITHIN_MS = 3_000;
/** Activity slots beyond the open requests, for the endpoint workflows and for attempts that only read their row. */
const SPARE_SLOTS = 200;
/** A first attempt holds its workflow task for up to a second, so this is more than a worker starts in that time. */
const QUICK_ATTEMPTS = 500;

/** Call it once in a process, before `startWorker`. */
export function installTemporalRuntime(log: Log): void {
  Runtime.install({
    // Otherwise it takes SIGINT and SIGTERM for itself.
    shutdownSignals: [],
    logger: new DefaultLogger("WARN", ({ level, message, meta }) => {
      const fields = { from: "temporal", workflow: meta?.workflowId, cause: meta?.error?.message };
      log[level === "ERROR" ? "error" : "warn"](fields, message);
    }),
    telemetryOptions: {
      logging: { forward: {}, filter: makeTelemetryFilterString({ core: "ERROR", other: "ERROR" }) },
    },
  });
}

/** Runs workflows, activities, the dispatcher and the chores. It waits for Temporal, and outlives its absence. */
export function startWorker({ temporal, ...context }: WorkerContext & { temporal: TemporalTarget }): RunningWorker {
  const { settings, waker, log } = context;
  const { namespace, taskQueue } = temporal;
  const courier: Courier = createCourier(context);
  const stopping = new AbortController();
  let dispatcher: Dispatcher | undefined;
  let problem: string | undefined = "Temporal has not answered yet";
  waker.listen((endpointIds) => dispatcher?.hint(endpointIds));

  function report(error: unknown): void {
    const now = `Temporal is unavailable: ${(error as Error).message}`;
    if (now !== problem) log.warn({}, now);
    problem = now;
  }

  async function serve(connection: NativeConnection): Promise<void> {
    // An eager start needs a client on the worker's own connection.
    const client = new Client({ connection, namespace });
    const starter = await createStarter(client, taskQueue, log);
    const openBatches = new Set<OpenBatch>();
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      workflowBundle: { codePath: temporal.bundle ?? BUNDLE },
      activities: createActivities(courier, {
        openBatches,
        onBatchOpen: () => dispatcher?.batchOpened(),
        onAttemptBegun: (id) => dispatcher?.begun(id),
        signalDelivery: (id) => starter.signal("delivery", id),
      }),
      interceptors: temporal.interceptors,
      maxConcurrentActivityTaskExecutions: CAPACITY + SPARE_SLOTS,
      maxConcurrentWorkflowTaskExecutions: QUICK_ATTEMPTS,
      maxConcurrentLocalActivityExecutions: QUICK_ATTEMPTS,
      maxCachedWorkflows: CAPACITY + SPARE_SLOTS,
      maxHeartbeatThrottleInterval: "2s",
      // How long a delivery that last ran on a dead worker waits for it.
      stickyQueueScheduleToStartTimeout: "5s",
      shutdownGraceTime: leaseMs(settings),
      shutdownForceTime: leaseMs(settings) + RECONNECT_MS,
    });
    const running = worker.run();
    dispatcher = startDispatcher(courier, starter, openBatches);
    const chores = listChores().map(({ name, run }) => startLoop(name, log, () => run({ ...context, starter })));
    const health = startLoop("checking Temporal", log, async () => {
      // The connection retries a call for ten seconds, whatever its deadline.
      const late = sleep(HEALTH_WITHIN_MS, undefined, { ref: false }).then(() =>
        Promise.reject(new Error("no answer")),
      );
      await Promise.race([connection.workflowService.getSystemInfo({}), late]).then(() => {
        problem = undefined;
      }, report);
      return HEALTH_EVERY_MS;
    });

    const stopped = new Promise((resolve) => stopping.signal.addEventListener("abort", resolve));
    if (!stopping.signal.aborted) await Promise.race([running.catch(() => {}), stopped]);
    await Promise.all([dispatcher, health, ...chores].map((part) => part.stop()));
    dispatcher = undefined;
    if (worker.getState() === "RUNNING") worker.shutdown();
    await running;
  }

  async function keepServing(): Promise<void> {
    while (!stopping.signal.aborted) {
      try {
        const connection = await NativeConnection.connect(temporal.connection);
        await serve(connection).finally(() => connection.close().catch(() => {}));
      } catch (error) {
        report(error);
        await sleep(RECONNECT_MS, undefined, { signal: stopping.signal }).catch(() => {});
      }
    }
  }

  const serving = keepServing();
  return {
    problem: () => problem,
    async stop() {
      stopping.abort();
      const lapsed = sleep(leaseMs(settings), undefined, { ref: false });
      await serving;
      await Promise.race([Promise.all(courier.underWay.values()), lapsed]);
      courier.recorder.abandon();
    },
  };
}
