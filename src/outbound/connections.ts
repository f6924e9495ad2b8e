import { isIP, type LookupFunction, type Socket } from "node:net";
import { buildConnector, Client } from "undici";
import type { Guard } from "./guard.ts";
import { hostAndPort } from "./url.ts";

/** A scheme, host and port, with the TLS sessions that it can resume. */
export interface Origin {
  key: string;
  /** Calls `opened` with the socket while it is still connecting, so that a deadline can end it. */
  dial(options: buildConnector.Options, opened: (socket: Socket) => void, done: buildConnector.Callback): void;
}

/** One socket, and one request at a time. */
export interface Connection {
  origin: string;
  client: Client;
  socket: Socket | undefined;
  /** The socket has carried a request before, so the receiver may be closing it. */
  reused: boolean;
  /** A request is written, and no byte of its answer is read. */
  awaitingAnswer: boolean;
}

export interface Connections {
  origin(url: URL): Origin;
  /** An idle connection if there is one, or else a new one. */
  take(origin: Origin): Connection;
  open(origin: Origin): Connection;
  release(connection: Connection): void;
  /** Resolves once the socket is closed. */
  discard(connection: Connection): Promise<void>;
  close(): Promise<void>;
}

const CLIENT_OPTIONS: Client.Options = {
  // undici refuses headers that reach this size.
  maxHeaderSize: 64 * 1024 + 1,
  // The sender's one deadline covers both.
  headersTimeout: 0,
  bodyTimeout: 0,
  // An idle socket closes after 4 s, or as the receiver's Keep-Alive header asks, up to this.
  keepAliveMaxTimeout: 30_000,
};

/** Node's 250 ms gives up on a distant host's working address; this allows for a lost SYN as well. */
const PATIENCE_PER_ADDRESS_MS = 2500;

/**
 * undici drops the connection on a `100 Continue` that it did not ask for, which some servers send for every POST.
 * It skips any other 1xx, so the status is read as 102.
 */
function tolerateContinue(socket: Socket, connection: Connection): void {
  const read = socket.read.bind(socket);
  socket.read = (size) => {
    const chunk: Buffer | null = read(size);
    if (chunk && connection.awaitingAnswer) {
      connection.awaitingAnswer = false;
      if (chunk.toString("latin1", 8, 12) === " 100") chunk.write("2", 11);
    }
    return chunk;
  };
}

function guardedOrigin(url: URL, guard: Guard): Origin {
  const { hostname, port } = hostAndPort(url);
  const lookup: LookupFunction = (_hostname, _options, done) => {
    guard.resolve(hostname, port).then(
      (addresses) =>
        done(
          null,
          addresses.map((address) => ({ address, family: isIP(address) })),
        ),
      (error) => done(error, []),
    );
  };
  // The connector returns its socket, though its type does not say so.
  const connect = buildConnector({
    lookup,
    timeout: 0,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: PATIENCE_PER_ADDRESS_MS,
  }) as (...args: Parameters<buildConnector.connector>) => Socket;
  return {
    key: url.origin,
    dial(options, opened, done) {
      // Node does not call `lookup` for an IP literal.
      const checked = isIP(hostname) ? guard.resolve(hostname, port) : Promise.resolve();
      checked.then(() => opened(connect(options, done))).catch((error) => done(error, null));
    },
  };
}

/**
 * A pool of single-socket clients. undici's own pool cannot end a request that is still connecting, does not say
 * whether a socket was reused, and cannot be asked for a new one.
 */
export function createConnections(guard: Guard): Connections {
  const all = new Set<Connection>();
  const idle = new Map<string, Connection[]>();

  function forgetIfIdle(connection: Connection): void {
    const waiting = idle.get(connection.origin) ?? [];
    const index = waiting.indexOf(connection);
    if (index < 0) return;
    waiting.splice(index, 1);
    if (waiting.length === 0) idle.delete(connection.origin);
    all.delete(connection);
  }

  function open(origin: Origin): Connection {
    const opened = (socket: Socket): void => {
      connection.socket = socket;
      tolerateContinue(socket, connection);
      if (client.destroyed) socket.destroy();
    };
    const client: Client = new Client(origin.key, {
      ...CLIENT_OPTIONS,
      connect(options, done) {
        connection.reused = false;
        origin.dial(options, opened, done);
      },
    });
    const connection: Connection = {
      origin: origin.key,
      client,
      socket: undefined,
      reused: false,
      awaitingAnswer: false,
    };
    client.on("disconnect", () => forgetIfIdle(connection));
    all.add(connection);
    return connection;
  }

  function take(origin: Origin): Connection {
    const waiting = idle.get(origin.key);
    // Last in, first out, so that the sockets of a past burst stay idle and close.
    const connection = waiting?.pop();
    if (waiting?.length === 0) idle.delete(origin.key);
    return connection ?? open(origin);
  }

  function release(connection: Connection): void {
    if (connection.socket?.destroyed) {
      all.delete(connection);
      return;
    }
    connection.reused = true;
    const waiting = idle.get(connection.origin);
    if (waiting) waiting.push(connection);
    else idle.set(connection.origin, [connection]);
  }

  function discard(connection: Connection): Promise<void> {
    all.delete(connection);
    const closed = connection.client.destroy();
    // The client knows of its socket only once it has connected.
    connection.socket?.destroy();
    return closed;
  }

  async function close(): Promise<void> {
    idle.clear();
    await Promise.all([...all].map(discard));
  }

  return { origin: (url) => guardedOrigin(url, guard), take, open, release, discard, close };
}
