import { type ReactNode, useSyncExternalStore } from "react";
import { DAY, formatDuration, MINUTE, SECOND } from "../../domain/duration.ts";

const listeners = new Set<() => void>();
setInterval(() => {
  for (const listener of listeners) listener();
}, SECOND);

function everySecond(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

const format = (options: Intl.DateTimeFormatOptions): ((time: number) => string) =>
  new Intl.DateTimeFormat(undefined, options).format;
const exact = format({ dateStyle: "medium", timeStyle: "medium" });
const withZone = format({ dateStyle: "medium", timeStyle: "long" });
const withSeconds = format({ timeStyle: "medium" });
const withMinutes = format({ timeStyle: "short" });
const withDay = format({ month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** As much of a time as tells it from the others in a span of this length. */
export function formatWithin(time: number, spanMs: number): string {
  if (spanMs <= 12 * MINUTE) return withSeconds(time);
  return spanMs < DAY / 2 ? withMinutes(time) : withDay(time);
}

function distance(time: number): string {
  const ms = time - Date.now();
  if (Math.abs(ms) < SECOND) return "now";
  const [largest, next] = formatDuration(Math.round(Math.abs(ms) / SECOND) * SECOND).split(" ");
  return ms < 0 ? `${largest} ago` : `in ${largest} ${next ?? ""}`.trim();
}

/** "5m ago" or "in 2h 10m", kept up to date. */
export function Relative({ time }: { time: string }): ReactNode {
  const ms = Date.parse(time);
  const text = useSyncExternalStore(everySecond, () => distance(ms));
  return (
    <time dateTime={time} title={withZone(ms)}>
      {text}
    </time>
  );
}

export function Exact({ time }: { time: string }): ReactNode {
  return (
    <time dateTime={time} title={time}>
      {exact(Date.parse(time))}
    </time>
  );
}

/** A time as a `datetime-local` field spells it, in the browser's zone. */
export function toLocalInput(time: string): string {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * MINUTE).toISOString().slice(0, 16);
}

export function fromLocalInput(value: string): string | undefined {
  return value ? new Date(value).toISOString() : undefined;
}
