CREATE SCHEMA IF NOT EXISTS "hookwright";
--> statement-breakpoint
CREATE SEQUENCE "hookwright"."disabling_count" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1;--> statement-breakpoint
CREATE TABLE "hookwright"."attempts" (
	"event_id" text COLLATE "C" NOT NULL,
	"endpoint_id" text COLLATE "C" NOT NULL,
	"number" integer NOT NULL,
	"started_at" timestamp (3) with time zone NOT NULL,
	"duration_ms" integer NOT NULL,
	"status_code" smallint,
	"error" text,
	"response_body" text,
	"location" text,
	CONSTRAINT "attempts_event_id_endpoint_id_number_pk" PRIMARY KEY("event_id","endpoint_id","number")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."deliveries" (
	"event_id" text COLLATE "C" NOT NULL,
	"endpoint_id" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"event_type" text COLLATE "C" NOT NULL,
	"status" text NOT NULL,
	"reason" text,
	"unsent" text COLLATE "C" GENERATED ALWAYS AS (CASE WHEN status IN ('exhausted', 'cancelled', 'missed') THEN status END) STORED,
	"attempt_count" integer DEFAULT 0 NOT NULL,
	"acknowledged" boolean DEFAULT false NOT NULL,
	"test" boolean DEFAULT false NOT NULL,
	"feed_position" bigint,
	"batch_id" text,
	CONSTRAINT "deliveries_event_id_endpoint_id_pk" PRIMARY KEY("event_id","endpoint_id")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."endpoints" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"url" text NOT NULL,
	"description" text,
	"event_types" text[],
	"credentials" text NOT NULL,
	"max_concurrency" integer DEFAULT 20 NOT NULL,
	"rate_limit" double precision,
	"retry_client_errors" boolean DEFAULT false NOT NULL,
	"status" text DEFAULT 'enabled' NOT NULL,
	"disabled_reason" text,
	"disabled_at" timestamp (3) with time zone,
	"disabled_by_operator" boolean DEFAULT false NOT NULL,
	"epoch" integer DEFAULT 0 NOT NULL,
	"disablings" integer DEFAULT 0 NOT NULL,
	"failing" boolean DEFAULT false NOT NULL,
	"recovered_at" timestamp (3) with time zone,
	"created_at" timestamp (3) with time zone NOT NULL,
	"updated_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "hookwright"."erasures" (
	"tenant" text COLLATE "C" PRIMARY KEY NOT NULL,
	"until" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "hookwright"."event_types" (
	"name" text COLLATE "C" PRIMARY KEY NOT NULL,
	"description" text NOT NULL,
	"schema" text,
	"example" text,
	"created_at" timestamp (3) with time zone NOT NULL,
	"updated_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "hookwright"."events" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"type" text COLLATE "C" NOT NULL,
	"occurred_at" timestamp (3) with time zone NOT NULL,
	"idempotency_key" text COLLATE "C",
	"data" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "hookwright"."outcomes" (
	"endpoint_id" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"at" timestamp (3) with time zone NOT NULL,
	"epoch" integer,
	"replay_id" text,
	"band" smallint NOT NULL,
	"attempts" bigint DEFAULT 0 NOT NULL,
	"failures" bigint DEFAULT 0 NOT NULL,
	"duration_ms" bigint DEFAULT 0 NOT NULL,
	"first_attempts" bigint DEFAULT 0 NOT NULL,
	"wait_ms" bigint DEFAULT 0 NOT NULL,
	"succeeded" bigint DEFAULT 0 NOT NULL,
	"exhausted" bigint DEFAULT 0 NOT NULL,
	"cancelled" bigint DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE "hookwright"."paces" (
	"endpoint_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"next_request_at" double precision NOT NULL
);
--> statement-breakpoint
CREATE TABLE "hookwright"."queue" (
	"event_id" text COLLATE "C" NOT NULL,
	"endpoint_id" text COLLATE "C" NOT NULL,
	"lane" smallint NOT NULL,
	"admit_at" timestamp (3) with time zone NOT NULL,
	"next_attempt_at" timestamp (3) with time zone NOT NULL,
	"step" smallint DEFAULT 0 NOT NULL,
	"schedule" double precision[],
	"started" boolean DEFAULT false NOT NULL,
	"holder" text COLLATE "C",
	"disablings" integer NOT NULL,
	"size" integer NOT NULL,
	"replay_id" text,
	CONSTRAINT "queue_event_id_endpoint_id_pk" PRIMARY KEY("event_id","endpoint_id")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."replays" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"endpoint_id" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"since" timestamp (3) with time zone,
	"until" timestamp (3) with time zone NOT NULL,
	"include_succeeded" boolean NOT NULL,
	"status" text NOT NULL,
	"disablings" integer NOT NULL,
	"cursor" text COLLATE "C",
	"total" bigint DEFAULT 0 NOT NULL,
	"queued" bigint DEFAULT 0 NOT NULL,
	"succeeded" bigint DEFAULT 0 NOT NULL,
	"failed" bigint DEFAULT 0 NOT NULL,
	"cancelled" bigint DEFAULT 0 NOT NULL,
	"wake_at" timestamp (3) with time zone NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	"finished_at" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE TABLE "hookwright"."sleepers" (
	"endpoint_id" text COLLATE "C" NOT NULL,
	"event_id" text COLLATE "C" NOT NULL,
	CONSTRAINT "sleepers_endpoint_id_event_id_pk" PRIMARY KEY("endpoint_id","event_id")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."slices" (
	"endpoint_id" text COLLATE "C" NOT NULL,
	"epoch" integer NOT NULL,
	"start" timestamp (3) with time zone NOT NULL,
	"attempts" bigint DEFAULT 0 NOT NULL,
	"failures" bigint DEFAULT 0 NOT NULL,
	CONSTRAINT "slices_endpoint_id_epoch_start_pk" PRIMARY KEY("endpoint_id","epoch","start")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."slots" (
	"endpoint_id" text COLLATE "C" NOT NULL,
	"holder" text COLLATE "C" NOT NULL,
	"count" integer NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "slots_endpoint_id_holder_pk" PRIMARY KEY("endpoint_id","holder")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."state" (
	"single" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"catalog_version" integer DEFAULT 0 NOT NULL,
	"feed_mark" bigint DEFAULT 0 NOT NULL,
	"key_check" text,
	"routines_hash" text
);
--> statement-breakpoint
CREATE TABLE "hookwright"."stats" (
	"scope" text COLLATE "C" NOT NULL,
	"seconds" integer NOT NULL,
	"start" timestamp (3) with time zone NOT NULL,
	"band" smallint NOT NULL,
	"attempts" bigint DEFAULT 0 NOT NULL,
	"failures" bigint DEFAULT 0 NOT NULL,
	"duration_ms" bigint DEFAULT 0 NOT NULL,
	"first_attempts" bigint DEFAULT 0 NOT NULL,
	"wait_ms" bigint DEFAULT 0 NOT NULL,
	"succeeded" bigint DEFAULT 0 NOT NULL,
	"exhausted" bigint DEFAULT 0 NOT NULL,
	"cancelled" bigint DEFAULT 0 NOT NULL,
	CONSTRAINT "stats_scope_seconds_start_band_pk" PRIMARY KEY("scope","seconds","start","band")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."tokens" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"hash" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C",
	"scope" text NOT NULL,
	"return_url" text,
	"expires_at" timestamp (3) with time zone,
	"created_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "tokens_hash_unique" UNIQUE("hash")
);
--> statement-breakpoint
CREATE TABLE "hookwright"."watches" (
	"endpoint_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"wake_at" timestamp (3) with time zone NOT NULL,
	"read_at" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE INDEX "deliveries_log" ON "hookwright"."deliveries" USING btree ("endpoint_id","event_id") WHERE unsent IS DISTINCT FROM 'missed';--> statement-breakpoint
CREATE INDEX "deliveries_unsent" ON "hookwright"."deliveries" USING btree ("unsent","event_id") WHERE unsent IS NOT NULL;--> statement-breakpoint
CREATE INDEX "deliveries_unsent_by_endpoint" ON "hookwright"."deliveries" USING btree ("endpoint_id","unsent","event_id") WHERE unsent IS NOT NULL;--> statement-breakpoint
CREATE INDEX "deliveries_feed" ON "hookwright"."deliveries" USING btree ("endpoint_id","feed_position","event_id") WHERE feed_position IS NOT NULL;--> statement-breakpoint
CREATE INDEX "deliveries_unacknowledged" ON "hookwright"."deliveries" USING btree ("endpoint_id","feed_position","event_id") WHERE unsent IS NOT NULL AND NOT acknowledged;--> statement-breakpoint
CREATE INDEX "deliveries_unnumbered" ON "hookwright"."deliveries" USING btree ("event_id") WHERE feed_position IS NULL AND NOT test;--> statement-breakpoint
CREATE INDEX "endpoints_by_tenant" ON "hookwright"."endpoints" USING btree ("tenant","created_at","id");--> statement-breakpoint
CREATE INDEX "endpoints_by_age" ON "hookwright"."endpoints" USING btree ("created_at","id");--> statement-breakpoint
CREATE INDEX "events_by_tenant" ON "hookwright"."events" USING btree ("tenant","id");--> statement-breakpoint
CREATE INDEX "events_by_type" ON "hookwright"."events" USING btree ("type","id");--> statement-breakpoint
CREATE INDEX "events_by_type_and_tenant" ON "hookwright"."events" USING btree ((type || ' ' || tenant),"id");--> statement-breakpoint
CREATE UNIQUE INDEX "events_by_key" ON "hookwright"."events" USING btree ("tenant","idempotency_key") WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
CREATE INDEX "queue_due" ON "hookwright"."queue" USING btree ("endpoint_id","lane","admit_at") WHERE lane >= 0;--> statement-breakpoint
CREATE INDEX "replays_running" ON "hookwright"."replays" USING btree ("wake_at") WHERE status = 'running';--> statement-breakpoint
CREATE INDEX "replays_by_endpoint" ON "hookwright"."replays" USING btree ("endpoint_id","created_at","id");--> statement-breakpoint
CREATE INDEX "stats_by_age" ON "hookwright"."stats" USING btree ("seconds","start");--> statement-breakpoint
CREATE INDEX "tokens_by_tenant" ON "hookwright"."tokens" USING btree ("tenant","created_at");--> statement-breakpoint
CREATE INDEX "tokens_by_age" ON "hookwright"."tokens" USING btree ("created_at","id");