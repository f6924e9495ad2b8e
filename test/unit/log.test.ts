import { DrizzleQueryError } from "drizzle-orm";
import { expect, test } from "vitest";
import { createLog } from "../../src/cli/log.ts";

test("a failed query is logged with its cause, and without its parameters or row", () => {
  const lines: string[] = [];
  const log = createLog("info", { write: (line) => lines.push(line) });
  const cause = Object.assign(new Error("null value in column"), { code: "23502", detail: "Failing row: whsec_row" });
  const failure = new DrizzleQueryError("insert into endpoints values ($1)", ["whsec_parameter"], cause);

  log.error({ err: failure, error: cause, wrapped: new Error("while saving", { cause: failure }) }, "failed");

  expect(JSON.parse(lines.join())).toMatchObject({
    level: "error",
    err: { message: "null value in column", code: "23502" },
    wrapped: { message: "while saving", cause: "null value in column" },
  });
  expect(lines.join()).not.toContain("whsec_");
});
