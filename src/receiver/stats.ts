import type { RequestCounts } from "./answer.ts";
import { type Database, withDeadline } from "./database.ts";

export interface StoredCounts {
  /** Events that are stored but not completed: waiting, running, or set aside after failing. */
  incomplete: number;
  /** The age of the oldest of them; 0 when there is none. */
  oldestIncompleteSeconds: number;
  /** Those of them that ran out of tries. */
  setAside: number;
  /** Events whose type no running worker has a handler for. */
  ignored: number;
  /** Events that only the sweep found. */
  missed: number;
}

export type Stats = RequestCounts & StoredCounts;

/** Under Prometheus's default scrape timeout of 10 s. */
const COUNT_TIMEOUT_MS = 5000;

export async function storedCounts({ pool, schema }: Database): Promise<StoredCounts> {
  const counting = pool.query(
    `select count(*) as incomplete, count(*) filter (where status = 'failed') as failed,
       extract(epoch from now() - min(received_at)) as oldest,
       (select count(*) from ${schema}.events where status = 'ignored') as ignored,
       (select count(*) from ${schema}.events where missed) as missed
     from ${schema}.events where status = 'pending' or status = 'failed'`,
  );
  const [row] = (await withDeadline(counting, COUNT_TIMEOUT_MS, "Counting")).rows;
  return {
    incomplete: Number(row.incomplete),
    oldestIncompleteSeconds: Math.max(0, Number(row.oldest)),
    setAside: Number(row.failed),
    ignored: Number(row.ignored),
    missed: Number(row.missed),
  };
}

export function prometheusText(requests: RequestCounts, stored: StoredCounts | undefined): string {
  const metrics: [name: string, value: number | undefined, help: string][] = [
    ["failed_requests_total", requests.failedRequests, "Requests answered with a failure."],
    ["signature_failures_total", requests.signatureFailures, "Requests with a bad signature or a stale timestamp."],
    ["database_up", stored ? 1 : 0, "Whether the database answered."],
    ["incomplete_events", stored?.incomplete, "Events stored but not completed."],
    ["oldest_incomplete_seconds", stored?.oldestIncompleteSeconds, "Age of the oldest event that is not completed."],
    ["set_aside_events", stored?.setAside, "Events whose handler ran out of tries."],
    ["ignored_events", stored?.ignored, "Events whose type no running worker has a handler for."],
    ["missed_events_total", stored?.missed, "Events that only the sweep found."],
  ];
  return metrics
    .filter(([, value]) => value !== undefined)
    .map(([suffix, value, help]) => {
      const name = `hookwright_receiver_${suffix}`;
      const type = suffix.endsWith("_total") ? "counter" : "gauge";
      return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${name} ${value}\n`;
    })
    .join("");
}
