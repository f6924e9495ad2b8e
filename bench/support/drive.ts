import { setTimeout as sleep } from "node:timers/promises";
import { batchJson, eventJson } from "./events.ts";
import type { Service } from "./lab.ts";
import { startReceiver } from "./receiver.ts";
import { flatOut, PUBLISHERS, range, register, untilCount } from "./traffic.ts";
import { connectPublisher } from "./wire.ts";

export interface Shape {
  /** Each tenant has `fanOut` endpoints, and events go to the tenants in turn. */
  tenants: number;
  fanOut: number;
  batch: number;
  bytes: number;
  answerAfterMs: number;
  /** One first try in so many is answered 500. */
  failOneIn: number;
}

export const STANDARD: Shape = {
  tenants: 20,
  fanOut: 1,
  batch: 1,
  bytes: 1024,
  answerAfterMs: 0,
  failOneIn: Number.POSITIVE_INFINITY,
};

export interface Driver {
  /** Keeps the subject busy for at least so long, and resolves when every event has arrived. */
  deliver(seconds: number): Promise<{ deliveries: number; requests: number; repeats: number }>;
  /** Publishes without pause, and does not wait for the deliveries. */
  accept(seconds: number): Promise<{ calls: number; seconds: number }>;
  stop(): void;
}

/** Deliveries a second that any subject is taken to manage, before it has shown its own rate. */
const LEAST_RATE = 30;

let drivers = 0;

/** Registers the shape's endpoints, under tenants of their own, and connects the publishers. */
export async function startDriver(service: Service, shape: Shape): Promise<Driver> {
  const { tenants, fanOut, batch, bytes, answerAfterMs, failOneIn } = shape;
  const prefix = `load${++drivers}-`;
  const [arrived, failed] = [new Set<number>(), new Set<number>()];
  let [published, requests, repeats] = [0, 0, 0];

  const receiver = await startReceiver(({ n, endpoint, answer }) => {
    const delivery = n * fanOut + endpoint;
    requests++;
    // Offset by the round of tenants, so that failures fall on every endpoint alike.
    if ((n + Math.floor(n / tenants) + 1) % failOneIn === 0 && !failed.has(delivery)) {
      failed.add(delivery);
      return answer(500);
    }
    if (arrived.has(delivery)) repeats++;
    if (n < published) arrived.add(delivery);
    return answerAfterMs ? setTimeout(answer, answerAfterMs, 200) : answer(200);
  });
  for (const index of range(tenants * fanOut)) {
    await register(service, { tenant: prefix + (index % tenants), url: receiver.url(Math.floor(index / tenants)) });
  }

  const next = (): string => eventJson(prefix + (published % tenants), published++, bytes);
  async function withPublishers<T>(work: (publishers: (() => Promise<void>)[]) => Promise<T>): Promise<T> {
    const connections = await Promise.all(range(PUBLISHERS).map(() => connectPublisher(service)));
    const result = await work(
      connections.map(
        ({ post }) =>
          () =>
            batch > 1 ? post("/events/batch", batchJson(batch, next)) : post("/events", next()),
      ),
    );
    for (const connection of connections) connection.close();
    return result;
  }

  async function deliver(seconds: number): Promise<Awaited<ReturnType<Driver["deliver"]>>> {
    const before = { arrived: arrived.size, requests, repeats, time: performance.now() };
    const elapsed = (): number => (performance.now() - before.time) / 1000;
    // Subjects differ a hundredfold, so no one number of events suits them all. Publishers pause only when the
    // backlog would outlast the run at the rate so far, and never leave the subject less than half a second's work.
    function hasRoom(): boolean {
      const rate = Math.max(LEAST_RATE, (arrived.size - before.arrived) / (elapsed() + 0.5));
      return published * fanOut - arrived.size < rate * Math.max(0.5, seconds - elapsed());
    }
    await withPublishers((publishers) =>
      Promise.all(
        publishers.map(async (publish) => {
          while (elapsed() < seconds) await (hasRoom() ? publish() : sleep(20));
        }),
      ),
    );
    await untilCount("deliveries arrived", () => arrived.size, published * fanOut);
    return {
      deliveries: arrived.size - before.arrived,
      requests: requests - before.requests,
      repeats: repeats - before.repeats,
    };
  }

  return { deliver, accept: (seconds) => withPublishers((all) => flatOut(all, seconds)), stop: receiver.stop };
}
