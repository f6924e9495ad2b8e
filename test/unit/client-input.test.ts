import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readValues } from "../../src/cli/client/input.ts";
import { clean, jsonLine } from "../../src/cli/client/terminal.ts";
import { time } from "../../src/cli/client/values.ts";

async function read(input, { chunk = 65_536, unwrapArrays = true } = {}) {
  const bytes = Buffer.from(input);
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunk) }, (_, n) =>
    bytes.subarray(n * chunk, (n + 1) * chunk),
  );
  return Readable.from(readValues(Readable.from(chunks), { live: false, unwrapArrays })).toArray();
}

test("any values come out as written, however they are laid out, saved and cut", async () => {
  const layouts = fc.record({
    values: fc.array(fc.jsonValue({ stringUnit: "binary", maxDepth: 3 })),
    indent: fc.constantFrom(0, 2),
    inArray: fc.boolean(),
    mark: fc.constantFrom("", "\ufeff"),
    gap: fc.constantFrom("\n", "\n\n \t\n"),
    lineEnd: fc.constantFrom("\n", "\r\n", "\r"),
    chunk: fc.integer({ min: 1, max: 50 }),
  });
  const property = fc.asyncProperty(layouts, async ({ values, indent, inArray, mark, gap, lineEnd, chunk }) => {
    const texts = values.map((value) => JSON.stringify(inArray ? { data: value } : value, null, indent));
    const file = mark + (inArray ? `[${texts.join(`,${gap}`)}]` : texts.join(gap)).replaceAll("\n", lineEnd);
    expect((await read(file, { chunk, unwrapArrays: inArray })).map(({ text }) => text)).toEqual(texts);
  });
  await fc.assert(property, { seed: 6, numRuns: 200 });
});

test.for([
  ['{"a":1}\r\n\r\n{"a":}\r\n', /^line 3 is not valid JSON/],
  ['{"a":1}\n{"a":1\n{"a":1}\n', /^line 2 is not valid JSON, noticed on line 3/],
  ['{"a":"open}\n{"a":1}\n', /^line 1 is not valid JSON/],
  ['[\n{"a":1}\n{"a":1}]', /^line 3 .* expected ","/],
  ['\n[{"a":1},\n', /^line 2 opens an array/],
  ['{"a":1},\n{"a":1}', /^line 1 is not valid JSON/],
  ['[{\n"a":\nNaN\n}]', /^line 1 is not valid JSON, noticed on line 3: unexpected "N", near NaN$/],
  ["1,000\n", /^line 1 is not valid JSON/],
  [`{}\n{"a":"${"x".repeat(10 * 2 ** 20)}"}`, /^line 2 starts a value that is over 1 MiB/],
  [Buffer.from('\ufeff{"a":1}', "utf16le"), /^line 1 is not UTF-8/],
  [Buffer.from('{"a":1}\r\n\r{"a":"é"}\n', "latin1"), /^line 3 is not UTF-8/],
])("an error names its place: %$", async ([input, message]) => {
  await expect(read(input)).rejects.toThrow(message);
});

test("text loses its control characters, and JSON keeps its value", () => {
  const text = "a\x1b[2J\x07\x7f\x9b\u202e\r\né 🙂";
  expect(clean(text)).toBe("a\\u001b[2J\\u0007\\u007f\\u009b\\u202e\\u000d\\u000aé 🙂");
  const line = jsonLine(JSON.stringify({ text }, null, "\t"));
  expect(line).not.toMatch(/\p{Cc}/u);
  expect(JSON.parse(line)).toEqual({ text });
});

test("a time is a span, a UTC date or has a zone", () => {
  expect(Date.now() - Date.parse(time(" 2 H ago"))).toBeCloseTo(7_200_000, -5);
  expect(time("2027-01-02")).toBe("2027-01-02T00:00:00.000Z");
  for (const spelled of ["2027-01-02 12:00+02:00", "2027-01-02 12:00:00 +02", "2027-01-02t10:00 UTC"])
    expect(time(spelled)).toBe("2027-01-02T10:00:00.000Z");
  for (const unclear of ["120", "01/02/2027", "2027-01-02 10:00", "2027-02-30"])
    expect(() => time(unclear)).toThrow(/Expected/);
});
