// What users wrote as JSON goes both ways as text. JSON.parse would round its numbers and reorder its keys.
import type { UseQueryResult } from "@tanstack/react-query";
import { RawJson, rawElements, rawMembers, readDocument, valueEnd } from "../../domain/raw-json.ts";
import { callForText, withParams } from "./client.ts";
import { useRead } from "./hooks.ts";
import type { Event, EventType } from "./types.ts";

function parseKeeping<T>(json: string, ...kept: (keyof T)[]): T {
  const members = [...rawMembers(json)];
  const read = (name: string, text: string): unknown =>
    kept.includes(name as keyof T) ? new RawJson(text) : JSON.parse(text);
  return Object.fromEntries(members.map(([name, text]) => [name, read(name, text)])) as T;
}

/** Read once: its data may take 1 MiB, and never changes. */
export function useEvent(id: string): UseQueryResult<Event> {
  const read = async (path: string): Promise<Event> => parseKeeping<Event>(await callForText("GET", path), "data");
  return useRead(`/events/${id}`, {}, { read, every: false });
}

async function readCatalog(path: string): Promise<EventType[]> {
  const entries: EventType[] = [];
  let cursor: string | undefined;
  do {
    const text = await callForText("GET", withParams(path, { limit: 250, cursor }));
    const page = parseKeeping<{ data: RawJson; next_cursor: string | null }>(text, "data");
    entries.push(...rawElements(page.data.text).map((entry) => parseKeeping<EventType>(entry, "schema", "example")));
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return entries.sort((a, b) => a.name.localeCompare(b.name));
}

export function useCatalog(): UseQueryResult<EventType[]> {
  return useRead("/event-types", {}, { read: readCatalog, every: false });
}

/** The API gives null for a schema or example that an entry lacks. */
export function textIfAny(json: RawJson | undefined): string | undefined {
  return json?.text === "null" ? undefined : json?.text;
}

/** Checked before it is spliced into a request, so that it stays one value and the message points into what was typed. */
export function typedJson(label: string, text: string | undefined): RawJson | undefined {
  if (text === undefined) return undefined;
  try {
    readDocument(text, (start) => valueEnd(text, start));
  } catch (cause) {
    throw new Error(`${label} is not valid JSON: ${(cause as Error).message}.`, { cause });
  }
  return new RawJson(text);
}
