import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { SECOND } from "../../domain/duration.ts";

type Answer = [status: number, body: string];

const RECEIVED: Answer = [200, '{"received":true}'];

const ANSWERS: Record<string, () => Answer> = {
  healthy: () => RECEIVED,
  // Down for one of the window's slices in every four: enough for retries, and too few to be disabled.
  flapping: () =>
    Date.now() % (40 * SECOND) < 10 * SECOND ? [503, '{"error":"Deploy in progress, try again shortly"}'] : RECEIVED,
  dead: () => [502, "Bad Gateway: no upstream server is available"],
};

/** One server on loopback. The last part of a request's path says how it is answered. Returns its URL. */
export async function startReceivers(): Promise<string> {
  const server = createServer((request, response) => {
    const [, answer] = Object.entries(ANSWERS).find(([name]) => request.url?.endsWith(`/${name}`)) ?? [];
    const [status, body] = answer?.() ?? [404, "Use /healthy, /flapping or /dead"];
    // Mostly quick, with a long tail, as real receivers are.
    const delayMs = 25 - 40 * Math.log(1 - Math.random());
    request.resume().on("end", () => setTimeout(() => response.writeHead(status).end(body), delayMs));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
