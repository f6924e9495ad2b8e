import { once } from "node:events";
import { createServer as createHttpsServer } from "node:https";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import type { SecureContextOptions } from "node:tls";

export const OK = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

async function listen(server: Server, scheme: string) {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    url: `${scheme}://127.0.0.1:${port}`,
    port,
    /** Every connection so far, closed ones too. */
    sockets,
    open: () => sockets.filter((socket) => !socket.destroyed).length,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** A receiver that speaks bytes. `answer` is told how many requests the socket has carried, this one included. */
export function startRawReceiver(answer: (socket: Socket, nth: number) => unknown) {
  const server = createServer((socket) => {
    let nth = 0;
    socket.on("data", (bytes) => bytes.toString("latin1", 0, 5) === "POST " && answer(socket, ++nth));
  });
  return listen(server, "http");
}

export function startTlsReceiver(certificate: SecureContextOptions) {
  return listen(
    createHttpsServer(certificate, (request, response) => request.resume().on("end", () => response.end("ok"))),
    "https",
  );
}

/** Writes `start`, then `piece` again and again until the socket closes. */
export function drip(socket: Socket, start: string, piece: string) {
  socket.write(start);
  const timer = setInterval(() => socket.write(piece), 10);
  socket.on("close", () => clearInterval(timer));
}
