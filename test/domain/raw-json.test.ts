import fc from "fast-check";
import { expect, test } from "vitest";
import { RawJson, rawElements, rawMembers, stringifyJson, TooDeepError, valueEnd } from "../../src/domain/raw-json.ts";

test("accepts and refuses exactly what JSON.parse does", () => {
  const marks = fc.constantFrom(...'{}[]",:\\ \n\t\x1e\u00a0-+.0e1un', "", "true", "\\u12");
  const edited = fc.tuple(fc.json({ maxDepth: 3 }), fc.nat(), fc.nat(1), marks).map(([json, place, cut, mark]) => {
    const at = place % (json.length + 1);
    return `[${json.slice(0, at)}${mark}${json.slice(at + cut)}]`;
  });
  const property = fc.property(edited, (text) => {
    let pieces: string[];
    try {
      pieces = rawElements(text);
    } catch {
      expect(() => JSON.parse(text)).toThrow(SyntaxError);
      return;
    }
    expect(pieces.map((piece) => JSON.parse(piece))).toEqual(JSON.parse(text));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("keeps each member's text, and the last of two with one name", () => {
  const members = rawMembers(' { "d\\u0061ta" : 1, "data": {"b": 1.10,\r\n"2":1e400} , "s":"}\\"" } ');
  expect([...members]).toEqual([
    ["data", '{"b": 1.10,\r\n"2":1e400}'],
    ["s", '"}\\""'],
  ]);
});

test("bounds depth without recursing", () => {
  const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
  expect(valueEnd(nested(256), 0, 256)).toBe(512);
  expect(() => valueEnd(nested(257), 0, 256)).toThrow(TooDeepError);
  expect(rawElements(nested(500_000))).toHaveLength(1);
});

test("writes raw text out as it is", () => {
  const value = { a: [new RawJson("1.10"), null], skipped: undefined, 'q"': "x" };
  expect(stringifyJson(value)).toBe('{"a":[1.10,null],"q\\"":"x"}');
});
