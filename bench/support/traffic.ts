import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../test/support/until.ts";
import { batchJson, eventJson } from "./events.ts";
import type { Service } from "./lab.ts";
import { startReceiver } from "./receiver.ts";
import { connectPublisher } from "./wire.ts";

export const PUBLISHERS = 32;

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

/** Polls until `count` reaches `total`, and gives up when it has stood still for a minute. */
export async function untilCount(what: string, count: () => number, total: number): Promise<void> {
  for (let last = -1, since = 0; count() < total; await sleep(5)) {
    if (count() !== last) [last, since] = [count(), Date.now()];
    if (Date.now() - since > 60_000) throw new Error(`Only ${count()} of ${total} ${what}`);
  }
}

export async function register(
  service: Service,
  fields: { url: string; tenant: string; max_concurrency?: number },
): Promise<string> {
  return (await service.api.post("/webhooks", fields)).body.id;
}

/** Publishes `count` events in batches of the greatest size. */
export async function publishMany(service: Service, count: number, tenantOf: (n: number) => string): Promise<void> {
  for (let first = 0; first < count; first += 1000) {
    const batch = batchJson(Math.min(1000, count - first), (index) =>
      eventJson(tenantOf(first + index), first + index),
    );
    await service.api.post("/events/batch", batch);
  }
}

/** Has each of `callers` call again as soon as it is answered, and gives the calls and the seconds that they took. */
export async function flatOut(
  callers: ((n: number) => Promise<unknown>)[],
  seconds: number,
): Promise<{ calls: number; seconds: number }> {
  const start = performance.now();
  let calls = 0;
  await Promise.all(
    callers.map(async (call) => {
      while (performance.now() - start < seconds * 1000) await call(calls++);
    }),
  );
  return { calls, seconds: (performance.now() - start) / 1000 };
}

export interface Probe {
  /** Publishes an event every `gapMs` while `goOn` says so, and gives each one's time to arrival, in milliseconds. */
  measure(gapMs: number, goOn: (sent: number) => boolean): Promise<number[]>;
  stop(): void;
}

/** A healthy endpoint, with a tenant and a receiver of its own. */
export async function startProbe(service: Service): Promise<Probe> {
  const sentAt = new Map<number, number>();
  let latencies: number[] = [];
  let next = 0;
  const receiver = await startReceiver(({ n, answer }) => {
    const start = sentAt.get(n);
    if (start) latencies.push(performance.now() - start);
    sentAt.delete(n);
    answer(200);
  });
  await register(service, { tenant: "probe", url: receiver.url(0) });
  return {
    stop: receiver.stop,
    async measure(gapMs, goOn) {
      const publisher = await connectPublisher(service);
      latencies = [];
      let sent = 0;
      for (; goOn(sent); sent++) {
        sentAt.set(next, performance.now());
        await Promise.all([publisher.post("/events", eventJson("probe", next++)), sleep(gapMs)]);
      }
      publisher.close();
      await untilCount("probes arrived", () => latencies.length, sent);
      return latencies;
    },
  };
}

export async function untilNonePending({ api }: Service): Promise<void> {
  await until(async () => (await api.get("/deliveries?status=pending&limit=1")).body.data.length === 0);
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
