INSERT INTO hookwright.state DEFAULT VALUES;
--> statement-breakpoint
-- Room on the page for each row's next version, so that recording a success writes to no index.
ALTER TABLE hookwright.deliveries SET (fillfactor = 50);
--> statement-breakpoint
-- These empty and fill all day. Giving their pages back takes a lock that would stall delivery.
ALTER TABLE hookwright.queue SET (vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE hookwright.slots SET (vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE hookwright.stats SET (fillfactor = 70);
--> statement-breakpoint
-- lz4 compresses large payloads several times faster than the default, but Postgres can be built without it.
DO $$ BEGIN
  ALTER TABLE hookwright.events ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
--> statement-breakpoint
CREATE FUNCTION hookwright.change_catalog_version() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  UPDATE hookwright.state SET catalog_version = 1 + floor(random() * 2e9);
  RETURN NULL;
END $$;
--> statement-breakpoint
CREATE TRIGGER catalog_changed AFTER INSERT OR UPDATE OR DELETE ON hookwright.event_types
FOR EACH STATEMENT EXECUTE FUNCTION hookwright.change_catalog_version();
