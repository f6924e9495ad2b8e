export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = new Map([
  ["d", DAY],
  ["h", HOUR],
  ["m", MINUTE],
  ["s", SECOND],
  ["ms", 1],
]);

/** Whole milliseconds in text such as `5s` or `1.5 H`. A bare number is refused: its unit would be a guess. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const ms = Math.round(Number(amount) * (UNITS.get(unit) ?? Number.NaN));
  return Number.isSafeInteger(ms) ? ms : undefined;
}

/** For people to read, so cut to its largest unit and the next: `5m 12s`, `2h`, `250ms`. */
export function formatDuration(ms: number): string {
  const units = [...UNITS];
  let rest = Math.round(ms);
  const largest = units.findIndex(([, size]) => rest >= size);
  if (largest < 0) return "0s";
  const parts: string[] = [];
  for (const [unit, size] of units.slice(largest, largest + 2)) {
    if (rest >= size) parts.push(`${Math.floor(rest / size)}${unit}`);
    rest %= size;
  }
  return parts.join(" ");
}
