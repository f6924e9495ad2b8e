import pg from "pg";
import { DAY, HOUR } from "../../src/domain/duration.ts";

/** Just inside the default retention, which would otherwise start to remove the oldest events. */
const SPAN_MS = 30 * DAY - 2 * HOUR;

// Types and statuses follow hashes of the row's number, so they are mixed evenly through time and across tenants.
// The exception is `refund.created`, which every tenant but the first has.
const PLAN = `
  CREATE TEMP TABLE planned_events AS
  WITH tenants AS (SELECT array_agg(DISTINCT tenant) AS names, count(*) AS endpoints FROM endpoints),
  sized AS (SELECT names, ceil($1::float8 * cardinality(names) / endpoints)::int AS events FROM tenants)
  SELECT n, ms, 'evt_' || lpad(to_hex(ms), 12, '0') || left(md5(n::text), 14) AS id,
    names[1 + n % cardinality(names)] AS tenant,
    (ARRAY['invoice.created', 'invoice.created', 'invoice.paid', 'invoice.paid', 'invoice.paid', 'customer.updated',
      'payout.paid', CASE WHEN n % cardinality(names) = 0 THEN 'payout.failed' ELSE 'refund.created' END
    ])[1 + (hashint4(n) & 7)] AS type
  FROM sized, generate_series(0, events) n, LATERAL (SELECT ($2::float8 - $3::float8 * (1 - n::float8 / events))::bigint AS ms) t`;

const PAIRS = `
  CREATE TEMP TABLE planned AS
  SELECT *, CASE WHEN luck < 2 THEN 'exhausted' WHEN luck < 3 THEN 'cancelled' ELSE 'succeeded' END AS status,
    CASE WHEN luck BETWEEN 3 AND 7 THEN 2 ELSE 1 END AS tries
  FROM (
    SELECT v.id, v.ms, v.tenant, v.type, e.id AS endpoint, (hashtext(v.id || e.id) & 65535) % 100 AS luck
    FROM planned_events v JOIN endpoints e USING (tenant) ORDER BY v.n LIMIT $1
  ) pairs`;

const FILL = `
  INSERT INTO events (id, tenant, type, occurred_at, data)
  SELECT id, tenant, type, to_timestamp(ms / 1000.0),
    format('{"id":"in_%s","amount":%s,"currency":"eur","customer":"cus_%s"}', n, 100 + n % 9900, n % 997)
  FROM planned_events WHERE ms <= (SELECT max(ms) FROM planned);

  INSERT INTO deliveries (event_id, endpoint_id, tenant, event_type, status, reason, attempt_count, feed_position)
  SELECT id, endpoint, tenant, type, status,
    CASE status WHEN 'exhausted' THEN 'rejected' WHEN 'cancelled' THEN 'endpoint_disabled' END, tries, ms
  FROM planned;

  CREATE TEMP VIEW made AS
  SELECT p.*, number, ms + 15 + (number - 1) * 5000 AS at, 20 + luck * luck / 25 AS duration,
    CASE WHEN status = 'exhausted' THEN 400 WHEN status = 'succeeded' AND number = tries THEN 200 ELSE 503 END AS code
  FROM planned p JOIN (VALUES (1), (2)) numbers(number) ON number <= tries;

  INSERT INTO attempts (event_id, endpoint_id, number, started_at, duration_ms, status_code, response_body)
  SELECT id, endpoint, number, to_timestamp(at / 1000.0), duration, code,
    CASE code WHEN 200 THEN 'ok' WHEN 400 THEN 'Unknown customer' ELSE 'Service Unavailable' END
  FROM made;

  INSERT INTO stats
    (scope, seconds, start, band, attempts, failures, duration_ms, first_attempts, wait_ms, succeeded, exhausted, cancelled)
  SELECT coalesce('endpoint/' || endpoint, 'tenant/' || tenant, 'all'), seconds, to_timestamp(start), band, count(*),
    count(*) FILTER (WHERE code <> 200), sum(duration), count(*) FILTER (WHERE number = 1),
    15 * count(*) FILTER (WHERE number = 1), count(*) FILTER (WHERE code = 200), count(*) FILTER (WHERE code = 400),
    count(*) FILTER (WHERE status = 'cancelled')
  FROM (
    SELECT made.*, seconds, at / 1000 / seconds * seconds AS start, floor(2 * ln(1 + duration) / ln(2))::int AS band
    FROM made JOIN (VALUES (60), (3600), (86400)) widths(seconds)
      ON seconds > 60 OR at > extract(epoch FROM now() - interval '2 days')::bigint * 1000
  ) counted
  GROUP BY seconds, start, band, GROUPING SETS ((endpoint), (tenant), ())
  ON CONFLICT DO NOTHING`;

/**
 * Gives the endpoints that are already registered a past of 30 days: about so many finished deliveries (97% succeeded,
 * 2% exhausted, 1% cancelled), with their events, attempts and stats. Each event goes to every endpoint of its tenant.
 */
export async function seed(databaseUrl: string, deliveries: number): Promise<void> {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  try {
    await client.query("SET search_path = hookwright; SET work_mem = '256MB'; SET temp_buffers = '512MB'");
    if (!(await client.query("SELECT FROM endpoints")).rowCount) throw new Error("Register endpoints before seeding");
    await client.query(PLAN, [deliveries, Date.now() - 10_000, SPAN_MS]);
    await client.query(PAIRS, [deliveries]);
    await client.query(FILL);
    // Autovacuum would otherwise do this in the middle of a timing.
    await client.query("VACUUM ANALYZE events, deliveries, attempts, stats");
  } finally {
    await client.end();
  }
}
