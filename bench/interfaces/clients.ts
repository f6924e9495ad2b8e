import { execFile } from "node:child_process";
import { connect } from "node:http2";
import { join } from "node:path";
import { promisify } from "node:util";
import { loadSync, type ServiceDefinition } from "@grpc/proto-loader";
import pg from "pg";
import { HOOKWRIGHT, type Lab, ROOT, type Service } from "../support/lab.ts";

export type Grpc = (method: string, request: object) => Promise<object>;

/** Unary calls on bare HTTP/2, which costs the load about what its bare HTTP/1.1 does. grpc-js would cost far more. */
export function connectGrpc(lab: Lab, { grpcPort, key }: Service): Grpc {
  const proto = loadSync(join(ROOT, "proto/hookwright/v1/delivery.proto"), { keepCase: true });
  const methods = proto["hookwright.v1.DeliveryService"] as ServiceDefinition;
  const session = connect(`http://127.0.0.1:${grpcPort}`);
  lab.own({ stop: () => session.destroy() });
  const headers = {
    ":method": "POST",
    "content-type": "application/grpc",
    te: "trailers",
    authorization: `Bearer ${key}`,
  };

  return (method, request) =>
    new Promise((resolve, reject) => {
      const { path, requestSerialize, responseDeserialize } = methods[method] as ServiceDefinition[string];
      const message = requestSerialize(request);
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(message.length, 1);
      const chunks: Buffer[] = [];
      const outcome: Record<string, unknown> = {};
      const note = (fields: object): object => Object.assign(outcome, fields);
      session
        .request({ ...headers, ":path": path })
        .on("response", note)
        .on("trailers", note)
        .on("data", (chunk) => chunks.push(chunk))
        .on("error", reject)
        .on("end", () => {
          if (outcome["grpc-status"] === "0") resolve(responseDeserialize(Buffer.concat(chunks).subarray(5)));
          else reject(new Error(`${method}: ${outcome["grpc-status"]} ${outcome["grpc-message"]}`));
        })
        .end(Buffer.concat([prefix, message]));
    });
}

export type Outbox = (events: { type: string; tenant: string; json: string }[]) => Promise<void>;

/** Publishes the events in a transaction of their own, through the built package. */
export async function connectOutbox(lab: Lab, databaseUrl: string): Promise<Outbox> {
  const { publish, publishBatch }: typeof import("../../src/outbox/index.ts") = await import(
    join(ROOT, "dist/outbox/index.js")
  );
  const client = new pg.Client(databaseUrl);
  await client.connect();
  lab.own({ stop: () => client.end() });
  return async (events) => {
    await client.query("BEGIN");
    await (events.length === 1 && events[0] ? publish(client, events[0]) : publishBatch(client, events));
    await client.query("COMMIT");
  };
}

export type CommandLine = (...args: string[]) => Promise<unknown>;

export function createCommandLine({ port, key }: Service): CommandLine {
  const env = { HOOKWRIGHT_URL: `http://127.0.0.1:${port}`, HOOKWRIGHT_API_KEY: key };
  return (...args) => promisify(execFile)(process.execPath, [HOOKWRIGHT, ...args], { env, maxBuffer: 2 ** 28 });
}
