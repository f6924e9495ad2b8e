import type { Readable } from "node:stream";
import { CommandError } from "./failure.ts";
import { createSplitter, type JsonValue } from "./json-values.ts";

/** A pipe that is silent for this long is waiting for its next event, which should not hold back the last. */
const LULL_MS = 200;
const [LF, CR] = [0x0a, 0x0d];

/** Gives each JSON value of the stream, and "lull" whenever a `live` one falls silent. */
export async function* readValues(
  stream: Readable,
  { live, unwrapArrays }: { live: boolean; unwrapArrays: boolean },
): AsyncGenerator<JsonValue | "lull"> {
  const splitter = createSplitter(unwrapArrays);
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const decode = (bytes?: Buffer): string => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw new CommandError(`line ${splitter.line()} is not UTF-8, as JSON must be. Save the input as UTF-8.`);
    }
  };
  const chunks = stream[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = chunks.next();
      if (live && (await isSlow(next))) yield "lull";
      const { done, value } = await next;
      if (done) break;
      for (const line of linesOf(value)) yield* splitter.push(decode(line));
    }
    yield* splitter.push(decode());
    yield* splitter.end();
  } finally {
    stream.destroy();
  }
}

/** The decoder does not say where it failed, so it is given a line at a time. */
function* linesOf(bytes: Buffer): Generator<Buffer> {
  for (let start = 0, end = 0; end < bytes.length; ) {
    const byte = bytes[end++];
    if (byte !== LF && byte !== CR && end < bytes.length) continue;
    yield bytes.subarray(start, end);
    start = end;
  }
}

function isSlow(next: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, LULL_MS, true);
    const arrived = (): void => {
      clearTimeout(timer);
      resolve(false);
    };
    next.then(arrived, arrived);
  });
}
