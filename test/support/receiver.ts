import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { until } from "./until.ts";

export interface ReceivedRequest {
  /** The `webhook-id` header. */
  id: string;
  /** 1 for the first request with this id and path, 2 for the next. */
  attempt: number;
  path: string;
  headers: IncomingHttpHeaders & Record<string, string>;
  body: string;
  at: number;
}

/** Returns the status to answer with. One that returns no number answers through `response` itself, or hangs. */
type Handler = (request: ReceivedRequest, response: ServerResponse) => unknown;

export interface Receiver {
  url: string;
  port: number;
  requests: ReceivedRequest[];
  /** Waits until `count` requests have arrived. */
  received(count: number): Promise<ReceivedRequest[]>;
  stop(): Promise<void>;
}

export async function startReceiver(handler: Handler = () => 200): Promise<Receiver> {
  const requests: ReceivedRequest[] = [];
  const attempts = new Map<string, number>();
  const server = createServer(async (incoming, response) => {
    const bytes = await buffer(incoming).catch(() => undefined);
    if (!bytes) return;
    const headers = incoming.headers as ReceivedRequest["headers"];
    const id = headers["webhook-id"] ?? "";
    const path = incoming.url ?? "";
    const attempt = (attempts.get(id + path) ?? 0) + 1;
    attempts.set(id + path, attempt);
    const request = { id, attempt, path, headers, body: bytes.toString(), at: Date.now() };
    requests.push(request);
    const status = await handler(request, response);
    if (typeof status === "number") response.writeHead(status).end();
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://127.0.0.1:${port}`,
    port,
    requests,
    received: (count) => until(() => requests.length >= count && requests),
    async stop() {
      server.close().closeAllConnections();
    },
  };
}
