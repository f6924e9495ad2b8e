import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export interface TcpProxy {
  /** The target's URL or address, with the proxy's port in it. */
  target: string;
  /** Resets open connections and every new one, as a stopped server does. */
  cut(): void;
  /** Passes no more bytes but closes nothing, as a lost network does. */
  freeze(): void;
  restore(): void;
  stop(): void;
}

/** Stands in front of `target`, a loopback database URL or Temporal address. */
export async function startProxy(target: string): Promise<TcpProxy> {
  const [address = "", targetPort] = /127\.0\.0\.1:(\d+)/.exec(target) ?? [];
  const sockets = new Set<Socket>();
  let state: "open" | "cut" | "frozen" = "open";

  function forward(from: Socket, to: Socket): void {
    sockets.add(from);
    from.on("data", (bytes) => to.write(bytes)).on("error", () => {});
    from.on("close", () => {
      sockets.delete(from);
      to.destroySoon();
    });
    if (state === "frozen") from.pause();
  }

  function enter(next: typeof state, change: (socket: Socket) => void): void {
    state = next;
    sockets.forEach(change);
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (state === "cut") return client.resetAndDestroy();
    const upstream = connect({ port: Number(targetPort), host: "127.0.0.1", noDelay: true });
    forward(client, upstream);
    return forward(upstream, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = (): void => enter("cut", (socket) => socket.destroy());
  return {
    target: target.replace(address, `127.0.0.1:${(server.address() as AddressInfo).port}`),
    cut,
    freeze: () => enter("frozen", (socket) => socket.pause()),
    restore: () => enter("open", (socket) => socket.resume()),
    stop() {
      server.close();
      cut();
    },
  };
}
