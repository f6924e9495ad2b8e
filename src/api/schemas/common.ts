import { z } from "zod";
import { isEndpointId, isEventId } from "../../domain/ids.ts";
import { RawJson } from "../../domain/raw-json.ts";
import { isoTime, parseTime } from "../../domain/time.ts";
import { ERROR_STATUS, type ErrorCode } from "../errors.ts";

export const DEFAULT_TENANT = "default";
export const MAX_JSON_DEPTH = 256;
export const MIB = 1024 * 1024;
const MAX_NAME_LENGTH = 255;

/** For a field of a body. Many languages write a field that is not set as null. */
export function optional<Value>(schema: z.ZodType<Value>): z.ZodOptional<z.ZodType<Value | undefined>> {
  return schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();
}

/** The same, for a field with a default. */
export function withDefault<Value>(schema: z.ZodType<Value>, fallback: Value): z.ZodType<Value> {
  return schema
    .nullable()
    .transform((value) => value ?? fallback)
    .prefault(fallback);
}

/** Postgres refuses NUL, and half of a surrogate pair would be stored as another character. */
export function text(max: number): z.ZodString {
  return z
    .string()
    .max(max)
    .refine((value) => !/[\0\p{Surrogate}]/u.test(value), "must not hold NUL or half of a surrogate pair");
}

/** A name of the caller's choosing. It is not trimmed, since that could make two tenants one. */
export const callerName = text(MAX_NAME_LENGTH)
  .min(1)
  .refine((value) => !/\p{Cc}|^\s|\s$/u.test(value), "must not hold control characters, or begin or end with a space");

export const tenant = callerName.describe("Your id for the customer that this belongs to.");

const WORD = "[A-Za-z0-9_:/-]+";
const typeName = z.string().trim().max(MAX_NAME_LENGTH, { abort: true });

export const eventType = typeName
  .regex(
    new RegExp(`^${WORD}(\\.${WORD})*$`),
    "must be words of letters, digits and _-:/ joined by dots, like payout.paid",
  )
  .meta({ examples: ["payout.paid"] });

export const eventTypeFilter = typeName.regex(
  new RegExp(`^(${WORD}\\.)*(${WORD}|\\*)$`),
  "must be a type like payout.paid, or a group like payout.*",
);

function id<Id extends string>(is: (text: string) => text is Id, prefix: string, digits: number): z.ZodType<Id> {
  return z
    .string()
    .trim()
    .refine(is, `must be ${prefix} and ${digits} hex digits`)
    .meta({ pattern: `^${prefix}[0-9a-f]{${digits}}$` });
}

export const eventId = id(isEventId, "evt_", 26);
export const endpointId = id(isEndpointId, "ep_", 14);

/** An id that has the wrong form is not refused here: it is not found. */
export const idParams = z.object({ id: z.string().trim() });

const TIME_WANTED = "must be a date and time with an offset, like 2027-01-02T10:00:00Z";

/** A time that comes in, as Unix milliseconds. */
export const timeInput = z
  .string(TIME_WANTED)
  .meta({ format: "date-time" })
  .transform((value) => parseTime(value)?.getTime())
  .pipe(
    z
      .number(TIME_WANTED)
      .refine(
        (ms) => ms >= Date.parse("0001-01-01T00:00Z") && ms < Date.UTC(10_000, 0),
        "must be in the years 1 to 9999",
      ),
  );

export const timeOutput = z.string().meta({ format: "date-time" });

export function showTime(time: number | Date): string;
export function showTime(time: number | Date | null): string | null;
export function showTime(time: number | Date | null): string | null {
  return time === null ? null : isoTime(Number(time));
}

export const timeRange = {
  since: timeInput.optional().describe("Only events accepted at this time or later."),
  until: timeInput.optional().describe("Only events accepted before this time."),
};

export function wholeNumberParam(min: number, max: number): z.ZodType<number> {
  const toNumber = (value: unknown): unknown => (typeof value === "string" && value.trim() ? Number(value) : value);
  return z.preprocess(toNumber, z.int().min(min).max(max));
}

export const booleanParam = z.preprocess((value) => z.stringbool().safeParse(value).data ?? value, z.boolean());

/** Any JSON value, kept as text. In a body, name the member in the operation's `rawMembers`. */
export const rawJson = z.custom<RawJson>((value) => value instanceof RawJson);

export function rawJsonUpTo(bytes: number, message: string): z.ZodType<RawJson> {
  // A character takes at most three bytes, so short text need not be measured.
  const fits = ({ text }: RawJson): boolean => text.length * 3 <= bytes || Buffer.byteLength(text) <= bytes;
  return rawJson.refine(fits, { error: message, params: { tooLarge: true } });
}

export const problem = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]),
    errors: z.array(z.object({ field: z.string(), message: z.string() })).optional(),
    return_url: z.string().nullable().optional().describe("Where the holder of an expired token can get another."),
  })
  .meta({ id: "Problem", description: "An RFC 9457 problem document." });

export type Problem = z.output<typeof problem>;
