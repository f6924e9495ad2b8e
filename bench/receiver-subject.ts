// One subject of bench/receiver.ts, in a process of its own.
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { Webhook } from "standardwebhooks";
import { MAX_BODY_BYTES, readBody } from "../src/receiver/answer.ts";
import { createReceiver } from "../src/receiver/index.ts";

const [subject, databaseUrl, secret = "", schema] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString: databaseUrl });

/** What a careful team writes by hand: verify with the reference library, then insert one row. */
async function bare(): Promise<RequestListener> {
  await pool.query(`create schema ${schema}; create table ${schema}.events (id text primary key, body text not null)`);
  const webhook = new Webhook(secret);
  const insert = { name: "insert", text: `insert into ${schema}.events values ($1, $2) on conflict do nothing` };
  return async (request, response) => {
    const body = (await readBody(request, MAX_BODY_BYTES)) as Buffer;
    webhook.verify(body, request.headers as Record<string, string>);
    await pool.query(insert, [request.headers["webhook-id"], body.toString()]);
    response.writeHead(204).end();
  };
}

async function kit(): Promise<RequestListener> {
  const handle = subject === "kit, 5 s handler" ? () => sleep(5000) : () => {};
  const inbox = await createReceiver({ pool, schema, secrets: [secret], handlers: { "payout.paid": handle } });
  if (subject !== "kit, worker elsewhere") inbox.start();
  return inbox.node;
}

const server = createServer(await (subject === "bare handler" ? bare() : kit()));
server.listen(0, "127.0.0.1", () => process.send?.((server.address() as AddressInfo).port));
process.on("disconnect", () => process.exit());
