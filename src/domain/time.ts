/** A `+` that was not escaped in a query arrives as a space. */
const SPELLED_TIME =
  /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(?: ?(?:Z|UTC)|(?: ?([+-])| )(\d\d)(?::?(\d\d))?)$/i;

/** An ISO 8601 date and time, as people and databases spell it. Undefined without a zone, which would be a guess. */
export function parseTime(value: unknown): Date | undefined {
  const match = typeof value === "string" && SPELLED_TIME.exec(value.trim());
  if (!match) return undefined;
  const [, day, time, seconds = ":00", sign = "+", hours = "00", minutes = "00"] = match;
  // `Date` rolls 30 February over into March.
  if (!new Date(`${day}T${time}Z`).toJSON()?.startsWith(`${day}T${time}`)) return undefined;
  const parsed = new Date(`${day}T${time}${seconds}${sign}${hours}:${minutes}`);
  return Number.isNaN(parsed.getTime()) ? undefined : parsed;
}

let shown = { ms: Number.NaN, text: "" };

/** UTC with `Z`. Formatting is slow, and the events of one commit share their time. */
export function isoTime(ms: number): string {
  if (ms !== shown.ms) shown = { ms, text: new Date(ms).toISOString() };
  return shown.text;
}
