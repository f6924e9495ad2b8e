import { randomInt } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

/** Below those that the system hands out by itself, so that no other socket gets one before our server binds it. */
const QUIET_PORTS = { from: 12_000, to: 32_000 };

/** Listens on `port` and lets go of it again. Rejects if it cannot be had. */
export async function probePort(port: number, host = "127.0.0.1"): Promise<number> {
  const server = createServer().listen(port, host);
  await once(server, "listening");
  const address = server.address() as AddressInfo;
  await once(server.close(), "close");
  return address.port;
}

/** A free loopback port: `preferred` if nobody has it. */
export async function freePort(preferred = 0): Promise<number> {
  const port = preferred || randomInt(QUIET_PORTS.from, QUIET_PORTS.to);
  return probePort(port).catch((error: NodeJS.ErrnoException) =>
    preferred || error.code === "EADDRINUSE" ? freePort() : Promise.reject(error),
  );
}

/** A server found a port in use. One that was free when it was chosen can be taken before the server binds it. */
export class PortTakenError extends Error {}
