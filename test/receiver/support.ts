import { randomBytes, randomUUID } from "node:crypto";
import pg from "pg";
import { Webhook } from "standardwebhooks";
import { createReceiver, type Receiver } from "../../src/receiver/index.ts";

export const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

/** Signed by the reference library, so that the kit's own verifier is checked against another. */
export function signed(secret, body, { id = `msg_${randomUUID()}`, at = new Date() } = {}) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, at, text),
  };
  return { method: "POST", headers, body: text };
}

/** A receiver with a schema of its own, and a table `effects` there for handlers to write to. */
export async function openInbox(databaseUrl, { onTestFinished }, options = {}) {
  const schema = options.schema ?? `inbox_${randomBytes(6).toString("hex")}`;
  const pool = new pg.Pool({ connectionString: databaseUrl, max: 4, options: `-c search_path=${schema}` });
  const logs = [];
  const note = (fields, message) => logs.push({ ...fields, message });
  const log = { debug: note, info: note, warn: note, error: note };
  const { secrets = [newSecret()] } = options;
  let inbox: Receiver | undefined;
  onTestFinished(async () => {
    await inbox?.stop();
    await pool.end();
  });
  inbox = await createReceiver({ pool, handlers: {}, log, ...options, secrets, schema });
  await pool.query("select pg_advisory_xact_lock(1); create table if not exists effects (n serial, what text)");
  const column = async (text) => (await pool.query({ text, rowMode: "array" })).rows.flat();
  return {
    inbox,
    pool,
    schema,
    logs,
    secret: secrets[0],
    column,
    effects: () => column("select what from effects order by n"),
    post: (body, how) => inbox.fetch(new Request("http://127.0.0.1/", signed(secrets[0], body, how))),
  };
}

export const record = (event, tx) => tx.query("insert into effects (what) values ($1)", [event.id]);

export function gate() {
  let open = (_value?) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
