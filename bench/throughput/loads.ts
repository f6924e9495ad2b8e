import { type Shape, STANDARD } from "../support/drive.ts";
import type { SubjectName } from "./subjects.ts";

interface Load extends Shape {
  title: string;
  /** Who runs it, unless `--subjects` says otherwise. */
  subjects: SubjectName[];
}

const standard: Load = {
  ...STANDARD,
  title: "1 KB events, one a request",
  subjects: ["per-delivery", "batched", "queue"],
};

/** In the order in which they run. `accepts` is last, as it leaves a backlog behind. */
export const LOADS = {
  standard: { ...standard, subjects: ["per-delivery", "textbook", "batched", "queue", "ceiling"] },
  batches: { ...standard, title: "Batches of 100", batch: 100, subjects: ["batched", "queue"] },
  slow: { ...standard, title: "Receivers that take 200 ms", answerAfterMs: 200 },
  failing: { ...standard, title: "5% of first tries fail, and are retried after 1 s", failOneIn: 20 },
  "fan-out": { ...standard, title: "Each event goes to 1,000 endpoints", tenants: 1, fanOut: 1000 },
  large: { ...standard, title: "256 KB events", bytes: 256 * 1024 },
  accepts: { ...standard, title: "Accepts, with publishers that never pause while delivery goes on" },
} satisfies Record<string, Load>;

export type LoadName = keyof typeof LOADS;
