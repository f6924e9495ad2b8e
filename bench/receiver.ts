// How fast the receiver kit takes events in, beside a bare handler, and whether a slow handler delays its answers.
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { Pool } from "undici";
import { startPostgres } from "../src/cli/servers/postgres.ts";
import { envelope } from "../src/domain/envelope.ts";
import { newEventId } from "../src/domain/ids.ts";
import { newSecret, sign, signingKey } from "../src/outbound/secret.ts";

const ROUNDS = 3;
/** An endpoint's default `max_concurrency`, and its highest. */
const [FEW, MANY] = [20, 200];
const WARM_UP_MS = 1000;
const TIMED_MS = 1500;
const SUBJECTS = ["bare handler", "kit, worker elsewhere", "kit, empty handler", "kit, 5 s handler"];

const secret = newSecret();
const key = signingKey(secret);
const data = JSON.stringify({ note: "x".repeat(1000) });

async function post(connections: Pool): Promise<void> {
  const id = newEventId(Date.now());
  const body = Buffer.from(envelope({ id, type: "payout.paid", occurredAt: Date.now(), data }));
  const time = String(Math.floor(Date.now() / 1000));
  const headers = { "webhook-id": id, "webhook-timestamp": time, "webhook-signature": sign(key, id, time, body) };
  const response = await connections.request({ path: "/", method: "POST", headers, body });
  await response.body.dump();
  if (response.statusCode !== 204) throw new Error(`Answered ${response.statusCode}`);
}

/** The time that each answer took. */
async function load(connections: Pool, senders: number, ms: number, pauseMs = 0): Promise<number[]> {
  const took: number[] = [];
  const end = performance.now() + ms;
  const sender = async (): Promise<void> => {
    while (performance.now() < end) {
      const start = performance.now();
      await post(connections);
      took.push(performance.now() - start);
      if (pauseMs) await sleep(pauseMs);
    }
  };
  await Promise.all(Array.from({ length: senders }, sender));
  return took;
}

function quantile(values: number[], q: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * q)] as number;
}

interface Figures {
  few: number;
  many: number;
  p50: number;
  p90: number;
}

async function measure(subject: string, databaseUrl: string, admin: pg.Client): Promise<Figures> {
  const schema = `bench_${randomUUID().slice(0, 8)}`;
  const child = fork(join(import.meta.dirname, "receiver-subject.ts"), [subject, databaseUrl, secret, schema]);
  const [port] = await once(child, "message");
  const connections = new Pool(`http://127.0.0.1:${port}`, { connections: MANY });
  try {
    // Paced first, while there is no backlog: the empty handler then keeps up, and the slow one fills every lane.
    const paced = await load(connections, 1, TIMED_MS, 3);
    const warmUp = await load(connections, MANY, WARM_UP_MS);
    const few = await load(connections, FEW, TIMED_MS);
    const many = await load(connections, MANY, TIMED_MS);
    const answered = paced.length + warmUp.length + few.length + many.length;
    const stored = (await admin.query(`select count(*)::integer from ${schema}.events`)).rows[0].count;
    if (stored !== answered) throw new Error(`${subject} answered ${answered} events but stored ${stored}`);
    const rate = (took: number[]): number => took.length / (TIMED_MS / 1000);
    return { few: rate(few), many: rate(many), p50: quantile(paced, 0.5), p90: quantile(paced, 0.9) };
  } finally {
    await connections.destroy();
    child.kill();
    await once(child, "exit");
    await admin.query(`drop schema ${schema} cascade`);
    // So that one subject's writes are not flushed during the next one's run.
    await admin.query("checkpoint");
  }
}

const dataDir = mkdtempSync(join(tmpdir(), "hookwright-bench-"));
const postgres = await startPostgres({ dataDir });
const admin = new pg.Client(postgres.url);
try {
  await admin.connect();
  const runs = new Map<string, Figures[]>(SUBJECTS.map((subject) => [subject, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [subject, figures] of runs) figures.push(await measure(subject, postgres.url, admin));
  }
  const all = (subject: string, name: keyof Figures): number[] => runs.get(subject)?.map((run) => run[name]) ?? [];
  const median = (subject: string, name: keyof Figures): number => quantile(all(subject, name), 0.5);
  const rate = (subject: string, name: "few" | "many"): string => {
    const [low, middle, high] = [0, 0.5, 0.99].map((q) => Math.round(quantile(all(subject, name), q)));
    return `${middle} (${low}-${high}), ${(median(subject, name) / median("bare handler", name)).toFixed(2)}x`;
  };
  console.log(
    `1 KB events, durable commits. Medians of ${ROUNDS} rounds, their range, and the ratio to the bare handler.`,
  );
  console.table(
    SUBJECTS.map((subject) => ({
      subject,
      [`a second, ${FEW} senders`]: rate(subject, "few"),
      [`a second, ${MANY} senders`]: rate(subject, "many"),
      "answer p50, p90 (ms)": `${median(subject, "p50").toFixed(2)}, ${median(subject, "p90").toFixed(2)}`,
    })),
  );
} finally {
  await admin.end();
  await postgres.stop();
  rmSync(dataDir, { recursive: true, force: true });
}
