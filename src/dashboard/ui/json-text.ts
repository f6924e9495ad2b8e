import { createScanner } from "jsonc-parser";

export interface Token {
  start: number;
  text: string;
}

/** Cuts JSON into pieces that join to the same text. Parsing it would round numbers and reorder keys. */
export function tokenize(json: string): Token[] {
  const scanner = createScanner(json);
  const tokens: Token[] = [];
  while (scanner.getPosition() < json.length) {
    scanner.scan();
    const start = scanner.getTokenOffset();
    tokens.push({ start, text: json.slice(start, scanner.getPosition()) });
  }
  return tokens;
}

/** Deeper levels share a margin, or deeply nested data would grow to hundreds of times its size. */
const DEEPEST_MARGIN = 12;

/** Changes the white space between values, and nothing else. */
export function indent(json: string): string {
  let depth = 0;
  let previous = "";
  let output = "";
  for (const { text } of tokenize(json)) {
    if (!text.trim()) continue;
    const opened = previous === "{" || previous === "[";
    const closes = text === "}" || text === "]";
    depth += Number(opened) - Number(closes);
    if (opened !== closes || previous === ",") output += `\n${"  ".repeat(Math.min(depth, DEEPEST_MARGIN))}`;
    output += text === ":" ? ": " : text;
    previous = text;
  }
  return output;
}
