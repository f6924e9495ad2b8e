import type { UseMutationResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Delivery } from "../api/types.ts";
import { explain, succeeded } from "../deliveries/explain.ts";
import { Response } from "../deliveries/timeline.tsx";
import { formatLatency } from "../ui/format.ts";
import { Refusal } from "../ui/states.tsx";
import { Notice } from "../ui/surfaces.tsx";

export type Test = UseMutationResult<Delivery, Error, void>;

export function TestButton({ test, primary }: { test: Test; primary?: boolean }): ReactNode {
  return (
    <button
      type="button"
      className={primary ? "primary" : undefined}
      aria-disabled={test.isPending}
      onClick={() => test.isPending || test.mutate()}
    >
      {test.isPending ? "Sending…" : "Send test"}
    </button>
  );
}

export function TestResult({ test }: { test: Test }): ReactNode {
  const attempt = test.data?.attempts.at(-1);
  if (!attempt) return <Refusal error={test.error} />;
  if (succeeded(attempt)) {
    return (
      <Notice tone="good" role="status" title="The test succeeded">
        <p>
          The receiver answered {attempt.status_code} in {formatLatency(attempt.duration_ms)}.
        </p>
      </Notice>
    );
  }
  const { cause, whatToDo } = explain(attempt);
  return (
    <Notice tone="bad" role="status" title="The test failed">
      <p>
        {cause} {whatToDo}
      </p>
      {attempt.status_code !== null && <Response attempt={attempt} />}
    </Notice>
  );
}
