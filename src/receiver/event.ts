import { rawMembers } from "../domain/raw-json.ts";
import { parseTime } from "../domain/time.ts";

// biome-ignore lint/suspicious/noExplicitAny: as with JSON.parse, only the handler knows the shape of its data
export type Unchecked = any;

export interface ReceivedEvent<Data = Unchecked> {
  /** The `webhook-id`: the same on every retry and replay. */
  id: string;
  /** Empty when the sender names none. */
  type: string;
  /** From `occurred_at`, or else `timestamp`. Undefined unless it is an ISO 8601 time with a zone. */
  occurredAt: Date | undefined;
  data: Data;
  /** The JSON text of `data` as it was sent. Parsing rounds numbers such as 9007199254740993; this does not. */
  readonly rawData: string | undefined;
  /** The whole body as it was sent. */
  body: Buffer;
}

/** Postgres refuses NUL in `text`. */
export function storable(text: string): string {
  return text.replaceAll("\0", "\ufffd");
}

const utf8 = new TextDecoder();

/** Throws unless the body is a JSON object. */
export function parseEvent(id: string, body: Buffer): ReceivedEvent {
  const text = utf8.decode(body);
  const parsed = JSON.parse(text);
  if (typeof parsed !== "object" || parsed === null || Array.isArray(parsed)) throw new TypeError("not an object");
  return {
    id,
    type: typeof parsed.type === "string" ? storable(parsed.type) : "",
    occurredAt: parseTime(parsed.occurred_at ?? parsed.timestamp),
    data: parsed.data,
    get rawData() {
      return rawMembers(text).get("data");
    },
    body,
  };
}
