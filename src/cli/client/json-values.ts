import { readDocument, valueEnd } from "../../domain/raw-json.ts";
import { CommandError } from "./failure.ts";

export interface JsonValue {
  /** As it was written, apart from line ends. */
  text: string;
  parsed: unknown;
  /** Where it starts. */
  line: number;
}

export interface Splitter {
  /** Gives the values that this piece of the input completes. */
  push(chunk: string): Generator<JsonValue>;
  end(): Generator<JsonValue>;
  /** The line that the next piece starts on. */
  line(): number;
}

/** Above 1 MiB of data with its other fields, and far below what would strain memory. */
const MAX_VALUE_LENGTH = 2 ** 20 + 2 ** 16;
// U+FEFF turns up in the middle when files with a byte-order mark are joined.
const BLANK = " \t\r\n\ufeff";

export function parseValue(written: string, line: number, where = `line ${line}`): JsonValue {
  // No valid JSON string holds a bare CR, so this changes only the space between tokens.
  const text = written.replace(/\r\n?/g, "\n");
  try {
    // `JSON.parse` does not always say where an error is.
    readDocument(text, (start) => valueEnd(text, start));
    return { text, parsed: JSON.parse(text), line };
  } catch (error) {
    const [cause, character] = (error as Error).message.split(" at character ");
    const at = Number(character ?? 1) - 1;
    const below = text.slice(0, at).split("\n").length - 1;
    const near = character ? text.slice(at, at + 20).split("\n")[0] : "";
    const noticed = below > 0 ? `, noticed on line ${line + below}` : "";
    throw new CommandError(`${where} is not valid JSON${noticed}: ${cause}${near && `, near ${near}`}`);
  }
}

/**
 * Cuts a stream into JSON values, holding one at a time. That covers JSON Lines, one indented document and jq's output
 * alike. With `unwrapArrays`, an outermost array gives its elements. It only finds ends; `parseValue` judges.
 */
export function createSplitter(unwrapArrays: boolean): Splitter {
  let line = 1;
  let previous = "";
  let array: { line: number; wantsComma: boolean } | undefined;
  let value: { line: number; text: string; depth: number; inString: boolean; escaped: boolean } | undefined;

  /** Between values: true if `char` begins one. */
  function begins(char: string): boolean {
    if (BLANK.includes(char)) return false;
    if (!array && unwrapArrays && char === "[") array = { line, wantsComma: false };
    else if (array && char === "]") array = undefined;
    else if (array?.wantsComma && char === ",") array.wantsComma = false;
    else if (array?.wantsComma) throw new CommandError(`line ${line} is not valid JSON: expected "," or "]"`);
    else return true;
    return false;
  }

  /** Inside a value: true if `char` is its last. */
  function ends(open: NonNullable<typeof value>, char: string): boolean {
    const lineEnd = char === "\n" || char === "\r";
    if (open.escaped) open.escaped = false;
    else if (open.inString && char === "\\") open.escaped = true;
    else if (char === '"') open.inString = !open.inString;
    else if (open.inString) return lineEnd;
    else if (char === "{" || char === "[") open.depth++;
    else if (char === "}" || char === "]") return --open.depth <= 0;
    // A bare string or number runs to the end of its line, so that `1,000` is an error and not two values.
    return lineEnd && open.depth === 0;
  }

  return {
    line: () => line,
    *push(chunk) {
      let start = 0;
      for (let index = 0; index < chunk.length; index++) {
        const char = chunk[index] as string;
        if (!value && begins(char)) {
          value = { line, text: "", depth: 0, inString: false, escaped: false };
          start = index;
        }
        if (value && ends(value, char)) {
          yield parseValue((value.text + chunk.slice(start, index + 1)).trimEnd(), value.line);
          value = undefined;
          if (array) array.wantsComma = true;
        }
        if (char === "\r" || (char === "\n" && previous !== "\r")) line++;
        previous = char;
      }
      if (!value) return;
      value.text += chunk.slice(start);
      if (value.text.length > MAX_VALUE_LENGTH) {
        throw new CommandError(`line ${value.line} starts a value that is over 1 MiB, or lacks a closing bracket`);
      }
    },
    *end() {
      if (value) yield parseValue(value.text.trimEnd(), value.line);
      if (array) throw new CommandError(`line ${array.line} opens an array that is never closed`);
    },
  };
}
