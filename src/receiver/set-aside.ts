import { type Database, epochMs } from "./database.ts";
import { parseEvent, type ReceivedEvent } from "./event.ts";

export interface SetAsideEvent {
  event: ReceivedEvent;
  receivedAt: Date;
  tries: number;
  /** What the last try threw. */
  error: string | null;
}

export interface ListOptions {
  /** `failed`, the default: its handler ran out of tries. `ignored`: its type had no handler. */
  status?: "failed" | "ignored";
  limit?: number;
  /** The id of the last event of the previous page. */
  after?: string;
}

export async function listSetAside(
  { pool, schema }: Database,
  { status = "failed", limit = 100, after = "" }: ListOptions,
): Promise<SetAsideEvent[]> {
  const { rows } = await pool.query(
    `select id, body, tries, error, ${epochMs("received_at")} as received from ${schema}.events
     where status in ('failed', 'ignored') and status = $1 and id > $2 order by id limit $3`,
    [status, after, limit],
  );
  return rows.map(({ id, body, tries, error, received }) => ({
    event: parseEvent(id, body),
    receivedAt: new Date(Number(received)),
    tries,
    error,
  }));
}

export async function requeue({ pool, schema }: Database, id: string, canHandle: string[] | "all"): Promise<boolean> {
  const { rowCount } = await pool.query(
    `update ${schema}.events set status = 'pending', tries = 0, due_at = now()
     where id = $1 and status in ('failed', 'ignored') and ($2::text[] is null or type = any($2))`,
    [id, canHandle === "all" ? null : canHandle],
  );
  return rowCount === 1;
}
