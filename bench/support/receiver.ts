import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { readMessages } from "./wire.ts";

export interface Arrival {
  /** The number at the end of the endpoint's URL. */
  endpoint: number;
  /** The number with which `eventJson` began the event's data. */
  n: number;
  /** The request's head and the first bytes of its body. */
  start: string;
  socket: Socket;
  answer(status: number): void;
}

export interface Receiver {
  url(endpoint: number): string;
  stop(): void;
}

/** Any number of endpoints on one loopback port. A request hangs until it is answered. */
export async function startReceiver(onArrival: (arrival: Arrival) => void): Promise<Receiver> {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    const answer = (status: number): void => void socket.write(`HTTP/1.1 ${status} -\r\ncontent-length: 2\r\n\r\nok`);
    readMessages(socket, (start) => {
      const endpoint = Number.parseInt(start.slice("POST /".length, 16), 10);
      onArrival({ endpoint, n: Number(/"data":\{"n":(\d+)/.exec(start)?.[1]), start, socket, answer });
    });
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    url: (endpoint) => `http://127.0.0.1:${port}/${endpoint}`,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
