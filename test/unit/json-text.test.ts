import fc from "fast-check";
import { expect, test } from "vitest";
import { indent, tokenize } from "../../src/dashboard/ui/json-text.ts";

test("tokens join to the same text, and indenting agrees with JSON.stringify", () => {
  const property = fc.property(fc.jsonValue({ maxDepth: 5 }), fc.constantFrom("", "\t", "\r\n "), (value, space) => {
    const json = JSON.stringify(value, null, space);
    expect(
      tokenize(json)
        .map(({ text }) => text)
        .join(""),
    ).toBe(json);
    expect(indent(json)).toBe(JSON.stringify(value, null, 2));
  });
  fc.assert(property, { seed: 7 });
});

test("indenting keeps numbers, escapes and the order of keys", () => {
  expect(indent('{"b":1.10,"2":9007199254740993,"\\u0000":1e400}')).toBe(
    '{\n  "b": 1.10,\n  "2": 9007199254740993,\n  "\\u0000": 1e400\n}',
  );
});
