import pg from "pg";
import type { Event } from "./front.ts";
import type { Attempt } from "./send.ts";

const pool = new pg.Pool({ connectionString: process.env.HOOKWRIGHT_DATABASE_URL, max: 20 });

// The one index beside the keys is what an endpoint's log needs.
await pool.query(`
  CREATE TABLE events (id text PRIMARY KEY, tenant text, type text, body text COMPRESSION lz4);
  CREATE TABLE attempts (
    event_id text, endpoint_id text, number int, started_at timestamptz, duration_ms int, status int, response text,
    PRIMARY KEY (event_id, endpoint_id, number)
  );
  CREATE INDEX ON attempts (endpoint_id, started_at)`);

export async function storeEvents(events: Event[]): Promise<void> {
  const rows = events.map((_, row) => `($${4 * row + 1}, $${4 * row + 2}, $${4 * row + 3}, $${4 * row + 4})`);
  await pool.query({
    name: `events ${events.length}`,
    text: `INSERT INTO events VALUES ${rows.join()}`,
    values: events.flatMap(({ id, tenant, type, body }) => [id, tenant, type, body]),
  });
}

export async function loadBody(eventId: string): Promise<string> {
  const { rows } = await pool.query({ name: "body", text: "SELECT body FROM events WHERE id = $1", values: [eventId] });
  return rows[0].body;
}

export async function recordAttempt(attempt: Attempt, number: number): Promise<void> {
  const { eventId, endpointId, startedAt, durationMs, status, response } = attempt;
  await pool.query({
    name: "attempt",
    text: "INSERT INTO attempts VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
    values: [eventId, endpointId, number, new Date(startedAt), durationMs, status, response],
  });
}
