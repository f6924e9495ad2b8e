import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { BATCH_SIZE, type OpenBatch } from "../activities/batch.ts";
import { leaseMs } from "../activities/context.ts";
import type { Courier } from "../activities/courier.ts";
import { sendRun } from "../activities/run.ts";
import { claimRuns, type Run, type RunAsk } from "../db/engine/admit.ts";
import { loadPayloads } from "../db/engine/begin.ts";
import { envelope } from "../domain/envelope.ts";
import { type EndpointId, type EventId, newId } from "../domain/ids.ts";
import { startLoop } from "./loop.ts";
import type { Starter } from "./starter.ts";
import { createTurns, type Turn } from "./turns.ts";

/** Gives due first tries to the batches that are open in this process, and starts one when it needs to. */
export interface BatchAdmission {
  offer(turn: Turn): void;
  /** A batch has opened here. Says whether this process had asked for one. */
  opened(): boolean;
  stop(): Promise<void>;
}

/** A slot is given about this much work at once, by how quickly its endpoint last answered. */
const RUN_MS = 100;
const MAX_DEPTH = 50;
const MIN_RUN_ROWS = 4;
/** The rows of one claim. More would stall the event loop, and with it every other tenant. */
const PASS_ROWS = 1_000;
/** Once caught up, a busy worker lets rows gather, a millisecond for each that it last took, as every claim costs. */
const MAX_PAUSE_MS = 20;
const RUN_BYTES = 4 * 1024 * 1024;
/** A batch that has not opened here by then has gone to another worker. */
const OPEN_WITHIN_MS = 100;

export function startBatchAdmission(courier: Courier, starter: Starter, open: Set<OpenBatch>): BatchAdmission {
  const { db, settings, clock, load, log, observer } = courier;
  const turns = createTurns();
  const paces = new LRUCache<EndpointId, number>({ max: 10_000 });
  let behind = false;
  let wantsBatch = false;
  let onOpened = (): void => {};

  const starts = startLoop("starting a batch", log, async () => {
    if (!wantsBatch) return undefined;
    const id = newId("bat");
    const opened = new Promise<void>((resolve) => {
      onOpened = resolve;
    });
    await starter.start({ kind: "batch", id, args: [id], summary: `Up to ${BATCH_SIZE} first attempts`, labels: {} });
    await Promise.race([opened, sleep(OPEN_WITHIN_MS)]);
    wantsBatch = false;
    fills.kick();
    return undefined;
  });

  function ask(room: number): Map<Turn, RunAsk> {
    const asks = new Map<Turn, RunAsk>();
    const share = Math.max(MIN_RUN_ROWS, Math.floor(room / turns.size()));
    while (room > 0 && turns.size() > 0) {
      const turn = turns.take() as Turn;
      const { endpointId } = turn;
      const slots = load.room(endpointId);
      if (slots === 0) continue;
      const depth = Math.min(MAX_DEPTH, Math.max(1, Math.floor(RUN_MS / (paces.get(endpointId) ?? RUN_MS))));
      const rows = Math.min(share, room);
      asks.set(turn, { endpointId, holder: newId("lease"), slots, depth, rows });
      room -= rows;
    }
    return asks;
  }

  async function bodiesOf(runs: Run[]): Promise<Map<EventId, Buffer>> {
    const eventIds = [...new Set(runs.flatMap((run) => run.eventIds))];
    // Runs without bodies give their rows and slots back.
    const payloads = eventIds.length === 0 ? [] : await loadPayloads(db, eventIds).catch(() => []);
    return new Map(payloads.map((payload) => [payload.id, Buffer.from(envelope(payload))]));
  }

  async function fill(batch: OpenBatch): Promise<{ rows: number; sent: Promise<unknown> }> {
    const asks = ask(Math.min(batch.room, PASS_ROWS));
    const limits = { bytesEach: RUN_BYTES, leaseMs: leaseMs(settings), now: clock() };
    const runs = asks.size === 0 ? [] : await claimRuns(db, [...asks.values()], limits);
    const bodies = await bodiesOf(runs);
    const more = new Set(runs.filter((run) => run.more).map((run) => run.lease.endpointId));
    behind = more.size > 0;
    for (const turn of asks.keys()) if (more.has(turn.endpointId)) turns.add(turn);

    let rows = 0;
    const sending = runs.map(async (run) => {
      rows += run.eventIds.length;
      if (run.repaired > 0) observer?.repair(run.repaired);
      let slowest = 1;
      await sendRun(courier, run, bodies, batch, (ms) => {
        slowest = Math.max(slowest, ms);
      });
      paces.set(run.lease.endpointId, slowest);
    });
    return { rows, sent: Promise.all(sending) };
  }

  const fills = startLoop("admission to batches", log, async () => {
    if (turns.size() === 0) return undefined;
    const [batch] = open;
    // The next one is started while this one fills, so that a stream of work never waits for Temporal.
    if (!batch || (open.size === 1 && batch.room < 2 * PASS_ROWS)) {
      wantsBatch = true;
      starts.kick();
    }
    if (!batch) return undefined;
    const { room } = batch;
    await batch.take(() => fill(batch));
    if (!behind) await sleep(Math.min(MAX_PAUSE_MS, room - batch.room));
    return 0;
  });

  return {
    offer(turn) {
      turns.add(turn);
      fills.kick();
    },
    opened() {
      const wanted = wantsBatch;
      wantsBatch = false;
      onOpened();
      fills.kick();
      return wanted;
    },
    async stop() {
      await Promise.all([starts.stop(), fills.stop()]);
    },
  };
}
