import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

/** Listens on `port` and lets go of it again. Rejects if it cannot be had. */
export async function probePort(port: number, host = "127.0.0.1"): Promise<number> {
  const server = createServer().listen(port, host);
  await once(server, "listening");
  const address = server.address() as AddressInfo;
  await once(server.close(), "close");
  return address.port;
}

/** A free loopback port: `preferred` if nobody has it. */
export function freePort(preferred = 0): Promise<number> {
  return probePort(preferred).catch(() => probePort(0));
}

/** A server found a port in use. One that was free when it was chosen can be taken before the server binds it. */
export class PortTakenError extends Error {}
