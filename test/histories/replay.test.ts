import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { historyFromJSON } from "@temporalio/common/proto-utils";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { expect, test } from "vitest";
import * as workflows from "../../src/workflows/index.ts";
import { ROOT } from "../support/index.ts";

const FOLDER = join(ROOT, "test/stored/histories");
const names = readdirSync(FOLDER, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".json"));
const read = (name: string) => readFileSync(join(FOLDER, name), "utf8");

Runtime.install({ logger: new DefaultLogger("ERROR", () => {}), telemetryOptions: { logging: { forward: {} } } });

/** The error of each history that today's workflows do not follow. */
async function replay(texts: Record<string, string>) {
  const histories = Object.entries(texts).map(([workflowId, text]) => ({
    workflowId,
    history: historyFromJSON(JSON.parse(text)),
  }));
  const workflowBundle = { codePath: join(ROOT, "dist/workflow-bundle.js") };
  const errors: Record<string, string | undefined> = {};
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    errors[workflowId] = error && `${error.name}: ${error.message}`;
  }
  return errors;
}

test("every workflow has a stored history: `npm run histories` records them", () => {
  const types = names.map(
    (name) => JSON.parse(read(name)).events[0].workflowExecutionStartedEventAttributes.workflowType.name,
  );
  expect(new Set(types)).toEqual(new Set(Object.keys(workflows)));
});

test("every stored history replays; a change that breaks one needs `patched()`", async () => {
  const errors = await replay(Object.fromEntries(names.map((name) => [name, read(name)])));
  expect(errors).toStrictEqual(Object.fromEntries(names.map((name) => [name, undefined])));
});

test("a history that took another path does not replay", async () => {
  const asleep = read(names.find((name) => name.endsWith("delivery-asleep.json")) as string);
  const { changed } = await replay({ changed: asleep.replaceAll("attemptDelivery", "somethingElse") });
  expect(changed).toMatch(/determinism/i);
});
