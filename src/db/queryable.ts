import type pg from "pg";

// Apart from connect.ts, so that the outbox's types do not load drizzle's, which fail without `skipLibCheck`.
/** A pool, a client or a transaction. */
export interface Queryable {
  query<Row extends pg.QueryResultRow>(text: string, values?: unknown[]): Promise<{ rows: Row[] }>;
}
