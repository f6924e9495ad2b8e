import { type SQL, sql } from "drizzle-orm";
import type { EndpointId, EventId } from "../../domain/ids.ts";
import type { Session } from "../connect.ts";
import { acceptedWithin, all, dataWithin, matches, type Owner, select, type TimeRange } from "./conditions.ts";

export interface EventRow {
  id: EventId;
  tenant: string;
  type: string;
  occurredAt: number;
  idempotencyKey: string | null;
  deliveryCount: number;
  missedEndpointIds: EndpointId[];
  size: number;
  /** Null past the page's bytes. */
  data: string | null;
}

interface EventFilter extends TimeRange {
  type?: string | undefined;
  after?: EventId | undefined;
}

function selectRows(db: Session, events: SQL, bytes: number): Promise<EventRow[]> {
  return select(
    db,
    sql`SELECT id, tenant, type, hookwright.ms_of(occurred_at) AS "occurredAt", idempotency_key AS "idempotencyKey",
      d.*, ${dataWithin(bytes, sql`id DESC`)}
    FROM (${events}) e, LATERAL (
      SELECT count(*) FILTER (WHERE status <> 'missed')::int AS "deliveryCount",
        coalesce(array_agg(endpoint_id) FILTER (WHERE status = 'missed' AND NOT acknowledged), '{}') AS "missedEndpointIds"
      FROM hookwright.deliveries WHERE event_id = e.id
    ) d ORDER BY id DESC`,
  );
}

export async function findEvent(db: Session, owner: Owner, id: EventId): Promise<EventRow | undefined> {
  const found = sql`SELECT * FROM hookwright.events WHERE ${all(sql`id = ${id}`, matches(sql`tenant`, owner))}`;
  return (await selectRows(db, found, 1))[0];
}

/**
 * The events of a tenant, a type, both or neither, newest first. Written as `column = value ORDER BY id`, a common value
 * lets Postgres walk the primary key, through every newer event that has another. Only the right index has this order.
 */
export function eventsBy(tenant: SQL | Owner, type: string | undefined, range: (id: SQL) => SQL): SQL {
  const given = Object.entries({ tenant, type }).filter(([, value]) => value !== null && value !== undefined);
  // Before version 17, Postgres keeps an index's order only if the array is on its first column.
  const conditions = given.map(
    ([column, value], index) => sql`${sql.raw(column)} = ${index === 0 ? sql`ANY (ARRAY[${value}])` : value}`,
  );
  const order = [...given.map(([column]) => column), "id"].map((column) => `${column} DESC`).join();
  return sql`SELECT * FROM hookwright.events WHERE ${all(...conditions, range(sql`id`))} ORDER BY ${sql.raw(order)}`;
}

export async function selectEvents(
  db: Session,
  owner: Owner,
  { limit, bytes }: { limit: number; bytes: number },
  filter: EventFilter,
): Promise<EventRow[]> {
  const { type, after } = filter;
  const range = (id: SQL): SQL => all(acceptedWithin(id, filter), after && sql`${id} < ${after}`);
  return selectRows(db, sql`${eventsBy(owner, type, range)} LIMIT ${limit}`, bytes);
}
