/** Unix milliseconds. Code and SQL are handed the time, so that tests can skip it. */
export type Clock = () => number;

/** The part of a pino logger that the product uses. */
export type Log = Record<"debug" | "info" | "warn" | "error", (fields: object, message: string) => void>;
