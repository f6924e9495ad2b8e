import { sql } from "drizzle-orm";
import {
  bigint,
  boolean,
  customType,
  doublePrecision,
  index,
  integer,
  pgSchema,
  primaryKey,
  smallint,
  text,
  timestamp,
  uniqueIndex,
} from "drizzle-orm/pg-core";
import type { CancelledReason, DeliveryStatus, DisabledReason, ExhaustedReason } from "../domain/delivery.ts";
import type { EndpointId, EventId } from "../domain/ids.ts";

// There are no foreign keys: each would cost a row lock for every delivery. The routines keep the tables in step.
export const hookwright = pgSchema("hookwright");

/** Compared as bytes: ids sort by time in any locale, and quickly. */
const key = customType<{ data: string }>({ dataType: () => 'text COLLATE "C"' });
const time = (name: string) => timestamp(name, { withTimezone: true, precision: 3 });
const count = (name: string) => bigint(name, { mode: "number" }).notNull().default(0);
const eventId = () => key("event_id").$type<EventId>().notNull();
const endpointId = () => key("endpoint_id").$type<EndpointId>().notNull();

/** One row. */
export const state = hookwright.table("state", {
  single: boolean("single").primaryKey().default(true),
  /** Drawn anew with every change to the catalog, so a publisher can tell a stale copy, or another database's. */
  catalogVersion: integer("catalog_version").notNull().default(0),
  /** Every delivery with a feed position up to this one has been committed. */
  feedMark: count("feed_mark"),
  /** A sealed value that shows whether an encryption key is the right one. */
  keyCheck: text("key_check"),
  routinesHash: text("routines_hash"),
});

/** Counts disablings for the metrics, and takes no lock to do it. */
export const disablingCount = hookwright.sequence("disabling_count");

export const endpoints = hookwright.table(
  "endpoints",
  {
    id: key("id").$type<EndpointId>().primaryKey(),
    tenant: key("tenant").notNull(),
    /** Without its user name and password. */
    url: text("url").notNull(),
    description: text("description"),
    /** Null matches every type. */
    eventTypes: text("event_types").array(),
    /** Sealed JSON: the signing secrets, the custom headers and the URL's user name and password. */
    credentials: text("credentials").notNull(),
    maxConcurrency: integer("max_concurrency").notNull().default(20),
    rateLimit: doublePrecision("rate_limit"),
    retryClientErrors: boolean("retry_client_errors").notNull().default(false),
    status: text("status").$type<"enabled" | "disabled" | "deleted">().notNull().default("enabled"),
    disabledReason: text("disabled_reason").$type<DisabledReason>(),
    disabledAt: time("disabled_at"),
    /** The API key disabled it, so a tenant token may not enable it. */
    disabledByOperator: boolean("disabled_by_operator").notNull().default(false),
    /** Rises on enabling and with a new URL. Only attempts sent in the current epoch count in the window. */
    epoch: integer("epoch").notNull().default(0),
    /** Rises on disabling and deleting. A queue row made under an earlier value is cancelled. */
    disablings: integer("disablings").notNull().default(0),
    /** `hookwright.endpoint.failing` has been raised, and `.recovered` not yet. */
    failing: boolean("failing").notNull().default(false),
    recoveredAt: time("recovered_at"),
    createdAt: time("created_at").notNull(),
    updatedAt: time("updated_at").notNull(),
  },
  (t) => [
    index("endpoints_by_tenant").on(t.tenant, t.createdAt, t.id),
    index("endpoints_by_age").on(t.createdAt, t.id),
  ],
);

/** An event's id begins with the time when it was accepted. */
export const events = hookwright.table(
  "events",
  {
    id: key("id").$type<EventId>().primaryKey(),
    tenant: key("tenant").notNull(),
    type: key("type").notNull(),
    occurredAt: time("occurred_at").notNull(),
    idempotencyKey: key("idempotency_key"),
    /** JSON as published. `jsonb` would reorder its keys and round its numbers. */
    data: text("data").notNull(),
  },
  (t) => [
    index("events_by_tenant").on(t.tenant, t.id),
    index("events_by_type").on(t.type, t.id),
    // One column, so that it has an order which no other index can stand in for.
    index("events_by_type_and_tenant").on(sql`(type || ' ' || tenant)`, t.id),
    uniqueIndex("events_by_key").on(t.tenant, t.idempotencyKey).where(sql`idempotency_key IS NOT NULL`),
  ],
);

/** Every event–endpoint pair that matched. One whose endpoint was disabled is `missed`, and is not a delivery. */
export const deliveries = hookwright.table(
  "deliveries",
  {
    eventId: eventId(),
    endpointId: endpointId(),
    tenant: key("tenant").notNull(),
    eventType: key("event_type").notNull(),
    status: text("status").$type<DeliveryStatus | "missed">().notNull(),
    reason: text("reason").$type<ExhaustedReason | CancelledReason>(),
    /** Indexed in place of `status`, so that a success changes no index. Pending deliveries are found in `queue`. */
    unsent: key("unsent")
      .$type<"exhausted" | "cancelled" | "missed">()
      .generatedAlwaysAs(sql`CASE WHEN status IN ('exhausted', 'cancelled', 'missed') THEN status END`),
    attemptCount: integer("attempt_count").notNull().default(0),
    acknowledged: boolean("acknowledged").notNull().default(false),
    test: boolean("test").notNull().default(false),
    /** Unix milliseconds, never before the event was accepted. Null until a row from a long transaction is numbered. */
    feedPosition: bigint("feed_position", { mode: "number" }),
    /** The batch that finished it, if its own workflow did not. */
    batchId: text("batch_id"),
  },
  // All but the primary key are partial, so that no plan can take one of them for a lookup by id.
  (t) => [
    primaryKey({ columns: [t.eventId, t.endpointId] }),
    index("deliveries_log").on(t.endpointId, t.eventId).where(sql`unsent IS DISTINCT FROM 'missed'`),
    index("deliveries_unsent").on(t.unsent, t.eventId).where(sql`unsent IS NOT NULL`),
    index("deliveries_unsent_by_endpoint").on(t.endpointId, t.unsent, t.eventId).where(sql`unsent IS NOT NULL`),
    index("deliveries_feed").on(t.endpointId, t.feedPosition, t.eventId).where(sql`feed_position IS NOT NULL`),
    index("deliveries_unacknowledged")
      .on(t.endpointId, t.feedPosition, t.eventId)
      .where(sql`unsent IS NOT NULL AND NOT acknowledged`),
    index("deliveries_unnumbered").on(t.eventId).where(sql`feed_position IS NULL AND NOT test`),
  ],
);

export const attempts = hookwright.table(
  "attempts",
  {
    eventId: eventId(),
    endpointId: endpointId(),
    number: integer("number").notNull(),
    startedAt: time("started_at").notNull(),
    durationMs: integer("duration_ms").notNull(),
    statusCode: smallint("status_code"),
    error: text("error"),
    responseBody: text("response_body"),
    location: text("location"),
  },
  (t) => [primaryKey({ columns: [t.eventId, t.endpointId, t.number] })],
);

/** A row for each pending delivery and no other, apart from the log so that admission does not slow as the log grows. */
export const queue = hookwright.table(
  "queue",
  {
    eventId: eventId(),
    endpointId: endpointId(),
    /**
     * Admitted in this order: 0 needs or has a workflow of its own, 1 is a retry that is left to batches, 2 is a live
     * first try, 3 is replayed.
     */
    lane: smallint("lane").notNull(),
    /** When admission should next look at it: when it is due, or when whatever has charge of it is overdue. */
    admitAt: time("admit_at").notNull(),
    nextAttemptAt: time("next_attempt_at").notNull(),
    /** Attempts made in this run of the schedule. */
    step: smallint("step").notNull().default(0),
    /** Gaps in milliseconds, fixed by the first attempt. */
    schedule: doublePrecision("schedule").array(),
    /** Its workflow has been started, and may be running. */
    started: boolean("started").notNull().default(false),
    /** The lease under which it is being sent. */
    holder: key("holder"),
    disablings: integer("disablings").notNull(),
    /** Bytes of `data`. */
    size: integer("size").notNull(),
    /** The replay that queued it, until its first attempt. */
    replayId: text("replay_id"),
  },
  (t) => [
    primaryKey({ columns: [t.eventId, t.endpointId] }),
    // Partial for the same reason as those of `deliveries`: a query that wants it says `lane >= 0`.
    index("queue_due").on(t.endpointId, t.lane, t.admitAt).where(sql`lane >= 0`),
  ],
);

/** Leases on an endpoint's `max_concurrency`. An event id as holder is a slot kept for a workflow that is starting. */
export const slots = hookwright.table(
  "slots",
  {
    endpointId: endpointId(),
    holder: key("holder").notNull(),
    count: integer("count").notNull(),
    expiresAt: time("expires_at").notNull(),
  },
  (t) => [primaryKey({ columns: [t.endpointId, t.holder] })],
);

/** When an endpoint with a `rate_limit` may next be called, in Unix milliseconds. */
export const paces = hookwright.table("paces", {
  endpointId: endpointId().primaryKey(),
  nextRequestAt: doublePrecision("next_request_at").notNull(),
});

/** Endpoints whose workflow should be running, and when to wake it. */
export const watches = hookwright.table("watches", {
  endpointId: endpointId().primaryKey(),
  wakeAt: time("wake_at").notNull(),
  readAt: time("read_at"),
});

/** Ended deliveries whose workflows have yet to be signalled. */
export const sleepers = hookwright.table("sleepers", { endpointId: endpointId(), eventId: eventId() }, (t) => [
  primaryKey({ columns: [t.endpointId, t.eventId] }),
]);

const counters = () => ({
  /** `floor(2 * log2(1 + duration in ms))` of the attempts counted here, or -1 for none. */
  band: smallint("band").notNull(),
  attempts: count("attempts"),
  failures: count("failures"),
  durationMs: count("duration_ms"),
  firstAttempts: count("first_attempts"),
  /** The sum of the times from acceptance to first attempt. */
  waitMs: count("wait_ms"),
  succeeded: count("succeeded"),
  exhausted: count("exhausted"),
  cancelled: count("cancelled"),
});

/** Appended with each result and folded into `slices`, `stats` and `replays`, so that results contend for no row. */
export const outcomes = hookwright.table("outcomes", {
  endpointId: endpointId(),
  tenant: key("tenant").notNull(),
  at: time("at").notNull(),
  epoch: integer("epoch"),
  replayId: text("replay_id"),
  ...counters(),
});

export const slices = hookwright.table(
  "slices",
  {
    endpointId: endpointId(),
    epoch: integer("epoch").notNull(),
    start: time("start").notNull(),
    attempts: count("attempts"),
    failures: count("failures"),
  },
  (t) => [primaryKey({ columns: [t.endpointId, t.epoch, t.start] })],
);

export const stats = hookwright.table(
  "stats",
  {
    /** `all`, `tenant/<tenant>` or `endpoint/<id>`. */
    scope: key("scope").notNull(),
    /** The width of the bucket: a minute, an hour or a day. */
    seconds: integer("seconds").notNull(),
    start: time("start").notNull(),
    ...counters(),
  },
  (t) => [primaryKey({ columns: [t.scope, t.seconds, t.start, t.band] }), index("stats_by_age").on(t.seconds, t.start)],
);

export const replays = hookwright.table(
  "replays",
  {
    id: key("id").primaryKey(),
    endpointId: endpointId(),
    tenant: key("tenant").notNull(),
    since: time("since"),
    until: time("until").notNull(),
    includeSucceeded: boolean("include_succeeded").notNull(),
    status: text("status").$type<"running" | "completed" | "cancelled">().notNull(),
    /** The endpoint's, when the replay began. */
    disablings: integer("disablings").notNull(),
    /** The last event looked at. */
    cursor: key("cursor").$type<EventId>(),
    total: count("total"),
    queued: count("queued"),
    /** How the first attempts of the queued deliveries went. One that failed goes on through its schedule. */
    succeeded: count("succeeded"),
    failed: count("failed"),
    cancelled: count("cancelled"),
    /** When the dispatcher should next make sure that its workflow is running. */
    wakeAt: time("wake_at").notNull(),
    createdAt: time("created_at").notNull(),
    finishedAt: time("finished_at"),
  },
  (t) => [
    index("replays_running").on(t.wakeAt).where(sql`status = 'running'`),
    index("replays_by_endpoint").on(t.endpointId, t.createdAt, t.id),
  ],
);

export const eventTypes = hookwright.table("event_types", {
  name: key("name").primaryKey(),
  description: text("description").notNull(),
  /** JSON text. */
  schema: text("schema"),
  example: text("example"),
  createdAt: time("created_at").notNull(),
  updatedAt: time("updated_at").notNull(),
});

export const tokens = hookwright.table(
  "tokens",
  {
    id: key("id").primaryKey(),
    hash: key("hash").notNull().unique(),
    tenant: key("tenant"),
    scope: text("scope").$type<"manage" | "publish" | "reconcile" | "metrics">().notNull(),
    returnUrl: text("return_url"),
    expiresAt: time("expires_at"),
    createdAt: time("created_at").notNull(),
  },
  (t) => [index("tokens_by_tenant").on(t.tenant, t.createdAt), index("tokens_by_age").on(t.createdAt, t.id)],
);

/** Tenants whose events up to `until` are being erased. */
export const erasures = hookwright.table("erasures", {
  tenant: key("tenant").primaryKey(),
  until: time("until").notNull(),
});
