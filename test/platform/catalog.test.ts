import { afterAll, beforeAll, expect, test } from "vitest";
import { type Stack, sql, startReceiver, startStack } from "../support/index.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({}, "api");
});
afterAll(() => stack.stop());

const define = (name, schema, example?) => stack.api.put(`/event-types/${name}`, { description: "d", schema, example });
const publish = (type, data) => stack.api.post("/events", { type, data });

/** Each level refers to the next one twice. */
function doubling(levels: number) {
  const next = (level) => ({ $ref: `#/$defs/${level + 1}` });
  const defs = Array.from({ length: levels }, (_, level) => ({ allOf: [next(level), next(level)] }));
  return { ...defs, [levels]: { maxLength: 9 } };
}

test("an entry is saved as written, listed, read by tenants and deleted", async () => {
  const saved = await stack.api.put("/event-types/list.b", '{"description":"d","example":{"z":1.10,"2":0}}');
  expect(saved.text).toContain('"schema":null,"example":{"z":1.10,"2":0}');
  await define("list.a", null);
  const tenant = stack.api.as((await stack.api.post("/tokens", { tenant: "acme" })).body.token);
  const first = (await tenant.get("/event-types?limit=1")).body;
  const second = (await tenant.get(`/event-types?cursor=${first.next_cursor}`)).body;
  expect([...first.data, ...second.data].map((entry) => entry.name)).toEqual(["list.a", "list.b"]);
  expect((await tenant.delete("/event-types/list.a")).status).toBe(403);
  expect((await stack.api.delete("/event-types/list.a")).status).toBe(204);
  expect((await tenant.get("/event-types/list.a")).status).toBe(404);
});

test.each([
  [{ required: ["amount"] }, { amount: 1 }, {}, "data.amount"],
  [{ required: ["toString"] }, { toString: 1 }, {}, "data.toString"],
  [{ additionalProperties: false }, {}, { "a/b": 1 }, "data.a/b"],
  [{ properties: { l: { items: { type: "integer" } } } }, { l: [1] }, { l: [1, "2"] }, "data.l[1]"],
  [{ multipleOf: 0.01 }, 0.07, 0.075, "data"],
  [{ format: "email" }, "a@example.com", "a", "data"],
  [
    { uniqueItems: true },
    [1, "1"],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
    "data",
  ],
  [{ $schema: "http://json-schema.org/draft-07/schema#", items: [{ const: 1 }] }, [1], [2], "data[0]"],
  [{ pattern: "^(a+)+$" }, "aa", `${"a".repeat(10_000)}!`, "data"],
])("%j names the field that does not fit", async (schema, good, bad, field) => {
  expect((await define("checked", schema, good)).status).toBe(200);
  expect((await publish("checked", good)).status).toBe(202);
  const { body } = await publish("checked", bad);
  expect(body).toMatchObject({ status: 400, errors: [{ field, message: expect.not.stringContaining("too long") }] });
  expect((await define("checked", schema, bad)).body.errors[0].field).toBe(field.replace("data", "example"));
});

test("one misfit refuses its batch, and no request beside it", async () => {
  await define("number", { type: "number" });
  const events = [1, "2"].map((data) => ({ type: "number", tenant: "batch", data }));
  const [batch, ...others] = await Promise.all([
    stack.api.post("/events/batch", { events }),
    ...[1, "2", 3].map((data) => publish("number", data)),
  ]);
  expect(batch.body.errors[0].field).toBe("events[1].data");
  expect(others.map((response) => response.status)).toEqual([202, 400, 202]);
  expect((await stack.api.get("/events?tenant=batch")).body.data).toEqual([]);
});

test("a change made by another copy holds from the next publish", async () => {
  await define("moving", { type: "number" });
  expect((await publish("moving", 1)).status).toBe(202);
  const set = (text) =>
    sql(stack.databaseUrl, "UPDATE hookwright.event_types SET schema = $1 WHERE name = 'moving'", [text]);
  await set('{"type":"string"}');
  expect((await publish("moving", 1)).status).toBe(400);
  await set(null);
  expect((await publish("moving", 1)).status).toBe(202);
});

test("a schema cannot make the server fetch a URL", async () => {
  const receiver = await startReceiver();
  for (const keyword of ["$ref", "$schema"]) {
    expect((await define("fetching", { [keyword]: receiver.url })).body.errors[0].field).toBe("schema");
  }
  expect(receiver.requests).toEqual([]);
  await receiver.stop();
});

test.each([
  [{ type: "text" }, "schema.type must be one of"],
  ["object", "schema must be"],
  [{ pattern: "(?=a)" }, "RE2"],
  [{ $async: true }, "$async"],
  [{ $ref: "#" }, "loop"],
  [{ $ref: "#/$defs/0", $defs: doubling(60) }, "too long"],
])("schema %# is refused when saved", async (schema, words) => {
  expect((await define("bad", schema)).body).toMatchObject({ status: 400, detail: expect.stringContaining(words) });
});

test("a check that would not end is cut short, and a long list of unique items is not", async () => {
  await define("deep", { properties: { a: { $ref: "#/$defs/0" } }, $defs: doubling(60) });
  expect((await publish("deep", { a: "" })).body.detail).toContain("too long");
  expect((await publish("deep", {})).status).toBe(202);
  await define("unique", { uniqueItems: true });
  expect(
    (
      await publish(
        "unique",
        Array.from({ length: 50_000 }, (_, n) => ({ n })),
      )
    ).status,
  ).toBe(202);
});
