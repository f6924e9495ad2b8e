import { setTimeout as sleep } from "node:timers/promises";
import type { Replay } from "../../api/schemas/replays.ts";
import { type Client, isUnavailable } from "./client.ts";
import { endpointPath } from "./endpoints.ts";
import { CommandError } from "./failure.ts";
import { counted, remark, showProgress } from "./terminal.ts";

export interface ReplayOptions {
  since?: string;
  until?: string;
  includeSucceeded?: boolean;
  dryRun?: boolean;
  wait: boolean;
}

const POLL_MS = 250;
const BAR_WIDTH = 30;

function outcomes({ succeeded, failed, cancelled }: Replay): string {
  const some = Object.entries({ succeeded, failed, cancelled }).filter(([, count]) => count > 0);
  return some.map(([name, count]) => counted(count, name, name)).join(", ");
}

function progressBar(replay: Replay): string {
  const done = replay.succeeded + replay.failed + replay.cancelled;
  const filled = Math.floor((BAR_WIDTH * done) / Math.max(replay.total, done, 1));
  return `${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${done}/${replay.total}  ${outcomes(replay)}`;
}

async function follow(client: Client, started: Replay): Promise<Replay> {
  let latest = started;
  let away = false;
  try {
    while (latest.status === "running") {
      showProgress(away ? "Waiting for the server" : progressBar(latest));
      await sleep(POLL_MS);
      try {
        latest = await client.call<Replay>(`/replays/${started.id}`);
        away = false;
      } catch (error) {
        // The replay outlives a restart of the server, so its watcher does too.
        if (!isUnavailable(error)) throw error;
        away = true;
      }
    }
    return latest;
  } finally {
    showProgress("");
  }
}

export async function replay(client: Client, endpointId: string, options: ReplayOptions): Promise<void> {
  const { since, until, includeSucceeded, dryRun } = options;
  const body = JSON.stringify({ since, until, include_succeeded: includeSucceeded, dry_run: dryRun });
  const started = await client.call<Replay>(`${endpointPath(endpointId)}/replay`, { method: "POST", body });
  const events = counted(started.total, "event");
  if (dryRun) return client.show(started, () => console.log(`A replay would send ${events}`));
  if (!options.wait) return client.show(started, () => console.log(`Replaying ${events} as ${started.id}`));

  if (started.total > 0) remark(`Replaying ${events} as ${started.id}. It goes on if you press Ctrl-C.`);
  const ended = await follow(client, started);
  client.show(ended, () => console.log(ended.total > 0 ? `Replayed: ${outcomes(ended)}` : "Nothing to replay"));
  if (ended.status !== "completed") throw new CommandError("The replay was cancelled before its end");
  if (ended.failed + ended.cancelled > 0) {
    throw new CommandError(`Not all arrived at the first attempt. See: hookwright deliveries --endpoint ${endpointId}`);
  }
}
