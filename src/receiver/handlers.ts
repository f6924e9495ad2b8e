import { createHash } from "node:crypto";
import type { ClientBase } from "pg";
import { isEventId } from "../domain/ids.ts";
import { parseTime } from "../domain/time.ts";
import type { ReceivedEvent, Unchecked } from "./event.ts";

/** `tx` is in an open transaction, which the receiver commits together with its record of the event. */
export type Handle<Data = Unchecked> = (event: ReceivedEvent<Data>, tx: ClientBase) => unknown;

export interface Handler<Data = Unchecked> {
  handle: Handle<Data>;
  /** A natural key. Of the events of one type that share it, only one takes effect. */
  key?: (event: ReceivedEvent<Data>) => string | number | bigint;
  /** The id of what the event is about. Its events run one at a time, and stale ones are skipped. */
  resource?: (event: ReceivedEvent<Data>) => string | number | bigint;
  /** Orders a resource's events. The default is `occurredAt`. */
  version?: (event: ReceivedEvent<Data>) => number | bigint | string | Date;
  /** Keeps user 7 apart from order 7. The default is the event's type up to its last dot. */
  kind?: string;
}

/** By event type. `*` takes every type that has no handler of its own. */
export type Handlers = Record<string, Handle | Handler>;

export type HandlerTable = ReadonlyMap<string, Handler>;

export const ANY_TYPE = "*";

function kindOf(handler: Handler, type: string): string {
  return handler.kind ?? type.replace(/\.[^.]*$/, "");
}

export function handlerTable(handlers: Handlers): HandlerTable {
  const table = new Map<string, Handler>();
  const firstOfKind = new Map<string, string>();
  for (const [type, given] of Object.entries(handlers)) {
    const handler = typeof given === "function" ? { handle: given } : given;
    const refuse = (cause: string): never => {
      throw new TypeError(`handlers["${type}"] ${cause}`);
    };
    if (typeof handler?.handle !== "function") refuse("must be a function, or an object with a `handle` function");
    if (type !== ANY_TYPE && type.includes("*")) refuse('is a pattern: name each type, or use "*" for all the rest');
    if (handler.version && !handler.resource) refuse("has a `version` but no `resource` to compare it within");
    table.set(type, handler);
    if (!handler.resource) continue;
    const kind = kindOf(handler, type);
    const first = firstOfKind.get(kind) ?? type;
    firstOfKind.set(kind, first);
    if (!table.get(first)?.version !== !handler.version) {
      refuse(`and handlers["${first}"] order the same resources: give both a \`version\`, or neither`);
    }
  }
  return table;
}

export function handlerFor(table: HandlerTable, type: string): Handler | undefined {
  return table.get(type) ?? table.get(ANY_TYPE);
}

/** Hashed, so that any text of any length fits an index. */
function scoped(scope: string, value: unknown, option: string): string {
  // A missing field or a rounded number would make different things look like one, and drop their events.
  const exact = typeof value === "string" ? value !== "" : typeof value === "bigint" || Number.isSafeInteger(value);
  if (!exact) throw new TypeError(`\`${option}\` gave ${JSON.stringify(value)}, not a string or an exact integer`);
  return createHash("sha256").update(`${scope}\0${value}`).digest("base64url");
}

export function keyOf(handler: Handler, event: ReceivedEvent): string | undefined {
  return handler.key && scoped(event.type, handler.key(event), "key");
}

export function resourceOf(handler: Handler, event: ReceivedEvent): string | undefined {
  return handler.resource && scoped(kindOf(handler, event.type), handler.resource(event), "resource");
}

/** As the text of a Postgres `numeric`. */
export function versionOf(handler: Handler, event: ReceivedEvent): string {
  const version = handler.version ? handler.version(event) : event.occurredAt;
  const time = parseTime(version);
  // A database's `updated_at` has microseconds, which `Date` drops.
  if (time) return `${time.getTime()}.${/\.\d{3}(\d+)/.exec(version as string)?.[1] ?? 0}`;
  const text = String(version instanceof Date ? version.getTime() : version);
  if (/^-?\d+(\.\d+)?$/.test(text)) return text;
  throw new TypeError(
    handler.version
      ? `\`version\` gave ${version}, not a number, a Date or a time with a zone`
      : "The event has no ISO 8601 `occurred_at` or `timestamp` with a zone: give its handler a `version`",
  );
}

/** Orders events of one time. Those of a batch share theirs, but Hookwright's ids count upward through it. */
export function tiebreakOf(handler: Handler, { id }: ReceivedEvent): string | undefined {
  return !handler.version && isEventId(id) ? id : undefined;
}
