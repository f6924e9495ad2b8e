import { z } from "zod";
import { fieldError } from "./errors.ts";
import { wholeNumberParam } from "./schemas/common.ts";

/** A page ends with the row that takes it past this, so that 250 of the largest events are not read at once. */
export const PAGE_BYTES = 4 * 1024 * 1024;

export const pageQuery = {
  limit: wholeNumberParam(1, 250).default(50).describe("The most items to return. Large items make a page shorter."),
  cursor: z.string().max(1000).optional().describe("The `next_cursor` of the page before."),
};

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

export function pageOf<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ data: z.array(item), next_cursor: z.string().nullable().describe("Null on the last page.") });
}

export function encodeCursor(position: unknown): string {
  return Buffer.from(JSON.stringify(position)).toString("base64url");
}

/** The position in a cursor. `shape` must let through only what is safe to hand to SQL. */
export function decodeCursor<Position>(cursor: string | undefined, shape: z.ZodType<Position>): Position | undefined {
  if (cursor === undefined) return undefined;
  try {
    return shape.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw fieldError("cursor", "must be a next_cursor that this list returned");
  }
}

/** The rows that fit on a page. The query reads `limit + 1`, so any that are left over show that there is more. */
export function fitPage<Row>(rows: Row[], limit: number, size: (row: Row) => number = () => 0): Row[] {
  let bytes = 0;
  return rows.slice(0, limit).filter((row) => {
    const fits = bytes < PAGE_BYTES;
    bytes += size(row);
    return fits;
  });
}

interface PageRules<Row, Item> {
  show(row: Row): Item;
  position(row: Row): unknown;
  size?(row: Row): number;
}

/** Makes a page from up to `limit + 1` rows. */
export function toPage<Row, Item>(rows: Row[], limit: number, rules: PageRules<Row, Item>): Page<Item> {
  const kept = fitPage(rows, limit, rules.size);
  const last = kept.length < rows.length ? kept.at(-1) : undefined;
  return { data: kept.map((row) => rules.show(row)), next_cursor: last ? encodeCursor(rules.position(last)) : null };
}

/** The position in a list that is ordered by the time of creation, then by id. */
export const agePosition = z.tuple([z.int().min(0).max(Date.UTC(9999, 0)), z.string().regex(/^\w+$/)]);
