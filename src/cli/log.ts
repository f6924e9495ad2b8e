import { type DestinationStream, pino } from "pino";
import { safeError } from "../db/connect.ts";
import type { Log } from "../domain/runtime.ts";

/** Drizzle's errors quote every parameter of the failed query. */
function withoutParameters(error: Error): Error {
  return "params" in error ? safeError(error) : error;
}

/** One line that says what went wrong. */
export function errorMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // Node's error for a host with several addresses has no message of its own.
  if (error instanceof AggregateError && !error.message) return errorMessage(error.errors[0]);
  return withoutParameters(error).message;
}

/** Named fields only: others, such as Postgres's `detail`, can quote a row. */
function describeError(thrown: Error): object {
  const error = withoutParameters(thrown);
  return {
    type: error.name,
    message: errorMessage(error),
    code: "code" in error ? error.code : undefined,
    stack: error.stack,
    cause: error.cause instanceof Error ? errorMessage(error.cause) : undefined,
  };
}

function describeErrors(fields: Record<string, unknown>): Record<string, unknown> {
  if (!Object.values(fields).some((value) => value instanceof Error)) return fields;
  return Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [name, value instanceof Error ? describeError(value) : value]),
  );
}

/** Turns each JSON line into `10:00:00 info  message name=value`. */
export const readableOutput: DestinationStream = {
  write(line: string): void {
    const { time, level, msg, ...fields } = JSON.parse(line);
    const pairs = Object.entries(fields).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
    console.log(new Date(time).toTimeString().slice(0, 8), level.padEnd(5), msg, ...pairs);
  },
};

/** Writes JSON lines to stdout, unless given another `output`. */
export function createLog(level: string, output: DestinationStream = pino.destination({ sync: false })): Log {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }), log: describeErrors },
      // Errors are plain objects by now, which pino's own serializer would relabel.
      serializers: { err: (value) => value },
    },
    output,
  );
}
