import { eraseRoutines } from "../platform/erase.ts";
import { replayRoutines } from "../platform/replay-steps.ts";
import { admitRoutines } from "./admit.ts";
import { beginRoutines } from "./begin.ts";
import { cancelRoutines } from "./cancel.ts";
import { feedRoutines } from "./feed-mark.ts";
import { publishRoutines } from "./publish.ts";
import { recordRoutines } from "./record.ts";
import { requeueRoutines } from "./requeue.ts";
import { basicRoutines } from "./routine.ts";
import { slotRoutines } from "./slots.ts";
import { windowRoutines } from "./window.ts";

/**
 * Installed by `migrate`. The previous release calls them during a rolling upgrade, so a released routine keeps its
 * signature, and a release that changes one adds a migration, which stops older copies from putting theirs back.
 */
export const routines: string[] = [
  ...basicRoutines,
  ...publishRoutines,
  ...feedRoutines,
  ...slotRoutines,
  ...admitRoutines,
  ...beginRoutines,
  ...recordRoutines,
  ...cancelRoutines,
  ...requeueRoutines,
  ...windowRoutines,
  ...replayRoutines,
  ...eraseRoutines,
];
