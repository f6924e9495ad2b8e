import { formatDuration, SECOND } from "../../domain/duration.ts";

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const share = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1, roundingMode: "trunc" });

export const formatCount = (count: number): string => (count < 100_000 ? whole : compact).format(count);

/** Rounded down, so that one failure in a million is not "100%". */
export const formatShare = (fraction: number): string => share.format(fraction);

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export function formatLatency(ms: number): string {
  if (ms < SECOND) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  return ms < 100 * SECOND ? `${Number((ms / SECOND).toFixed(1))} s` : formatDuration(ms);
}

export function formatSize(bytes: number): string {
  return bytes < 1024 ? plural(bytes, "byte") : `${whole.format(Number((bytes / 1024).toFixed(1)))} KiB`;
}

export const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;

export const shortUrl = (url: string): string => url.replace(/^https?:\/\//, "");
