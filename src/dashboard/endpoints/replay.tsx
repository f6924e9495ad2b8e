import { type ReactNode, useState } from "react";
import { DAY, HOUR, MINUTE } from "../../domain/duration.ts";
import { call } from "../api/client.ts";
import { useAction, useRead } from "../api/hooks.ts";
import type { List, Replay } from "../api/types.ts";
import { Meter } from "../ui/chart.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Check, Select } from "../ui/fields.tsx";
import { formatCount, plural } from "../ui/format.ts";
import { Loaded, Refusal } from "../ui/states.tsx";
import { Card, Notice } from "../ui/surfaces.tsx";
import { Relative } from "../ui/time.tsx";

interface ReplayFormProps {
  endpointId: string;
  onClose(): void;
  onStarted?(): void;
}

export function ReplayForm({ endpointId, onClose, onStarted = onClose }: ReplayFormProps): ReactNode {
  const path = `/webhooks/${endpointId}/replay`;
  const [range, setRange] = useState<{ since?: string; include_succeeded?: boolean }>({});
  const dryRun = useRead(path, range, {
    every: false,
    read: () => call<Replay>("POST", path, { ...range, dry_run: true }),
  });
  function setPeriod(ms: number): void {
    setRange({ ...range, since: ms ? new Date(Date.now() - ms).toISOString() : undefined });
  }
  return (
    <FormDialog
      title="Replay events"
      submit="Start replay"
      action={() => call("POST", path, range)}
      onDone={onStarted}
      onClose={onClose}
    >
      <p className="muted">
        Sends what this endpoint never received: deliveries that were exhausted or cancelled by disabling, and events
        published while it was disabled.
      </p>
      <Select label="Events from" onChange={(event) => setPeriod(Number(event.target.value))}>
        <option value={0}>Any time</option>
        <option value={HOUR}>The last hour</option>
        <option value={DAY}>The last 24 hours</option>
        <option value={7 * DAY}>The last 7 days</option>
      </Select>
      <Check onChange={(event) => setRange({ ...range, include_succeeded: event.target.checked })}>
        Also send those that succeeded
      </Check>
      <Loaded query={dryRun}>
        {({ total }) => (
          <Notice
            tone="accent"
            role="status"
            title={total > 0 ? `${plural(total, "event")} will be sent` : "There is nothing to send"}
          >
            {total > 0 && <p>Each keeps its id, so the receiver can skip any that it already has.</p>}
          </Notice>
        )}
      </Loaded>
    </FormDialog>
  );
}

const TITLES = { running: "Replaying", completed: "Replay finished", cancelled: "Replay cancelled", dry_run: "" };
const RESULT_SHOWN_MS = 10 * MINUTE;

export function ReplayProgress({ endpointId }: { endpointId: string }): ReactNode {
  const replay = useRead<List<Replay>>(`/webhooks/${endpointId}/replays`, { limit: 1 }).data?.data[0];
  const stop = useAction(() => call("POST", `/replays/${replay?.id}/cancel`));
  if (!replay || (replay.finished_at && Date.now() - Date.parse(replay.finished_at) > RESULT_SHOWN_MS)) return null;
  const { total, succeeded, failed, cancelled } = replay;
  const whole = Math.max(total, 1);
  const started = (
    <span className="row">
      <span className="muted small">
        Started <Relative time={replay.created_at} />
      </span>
      {replay.status === "running" && (
        <button type="button" onClick={() => stop.mutate()}>
          Stop
        </button>
      )}
    </span>
  );
  return (
    <Card title={TITLES[replay.status]} actions={started}>
      <div>
        <Meter parts={{ good: succeeded / whole, bad: failed / whole, plain: cancelled / whole }} />
        <p role="status" className="small">
          {formatCount(succeeded)} of {plural(total, "event")} delivered.
          {failed > 0 && ` ${formatCount(failed)} failed at the first try: see the deliveries below.`}
          {cancelled > 0 && ` ${formatCount(cancelled)} cancelled.`}
        </p>
      </div>
      <Refusal error={stop.error} />
    </Card>
  );
}
