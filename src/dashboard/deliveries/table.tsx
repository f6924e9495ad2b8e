import type { ReactNode } from "react";
import { Link } from "react-router";
import type { Params } from "../api/client.ts";
import { useRead } from "../api/hooks.ts";
import type { Attempt, Delivery, List } from "../api/types.ts";
import { ChoiceFilter, NoMatch, Pager, useFilters } from "../ui/filters.tsx";
import { shortUrl } from "../ui/format.ts";
import { Loaded } from "../ui/states.tsx";
import { Badge, type Tone } from "../ui/surfaces.tsx";
import { PAGE_SIZE, Table } from "../ui/table.tsx";
import { Relative } from "../ui/time.tsx";
import { explain, succeeded } from "./explain.ts";

const STATUSES: Record<Delivery["status"], [name: string, tone: Tone]> = {
  pending: ["Pending", "accent"],
  succeeded: ["Succeeded", "good"],
  exhausted: ["Exhausted", "bad"],
  cancelled: ["Cancelled", "plain"],
};

export function DeliveryBadge({ delivery }: { delivery: Delivery }): ReactNode {
  const isRetrying = delivery.status === "pending" && delivery.attempts.length > 0;
  const [name, tone] = isRetrying ? (["Retrying", "warn"] as const) : STATUSES[delivery.status];
  return <Badge tone={tone}>{name}</Badge>;
}

export function StatusFilter(): ReactNode {
  const names = Object.entries(STATUSES).map(([status, [name]]) => [status, name]);
  return <ChoiceFilter name="status" label="Status" options={{ "": "All", ...Object.fromEntries(names) }} />;
}

/** A status code, or why there was none. */
export function Outcome({ attempt }: { attempt: Attempt }): ReactNode {
  return (
    <code className="tag" data-tone={succeeded(attempt) ? "plain" : "bad"}>
      {attempt.status_code ?? explain(attempt).name}
    </code>
  );
}

function LastResponse({ attempt }: { attempt: Attempt | undefined }): ReactNode {
  if (!attempt) return <span className="muted">No attempt</span>;
  return (
    <span className="answer">
      <Outcome attempt={attempt} />
      <code className="clip muted">{attempt.response_body?.slice(0, 200)}</code>
    </span>
  );
}

interface DeliveryTableProps {
  /** What the page itself is about. */
  scope?: { endpoint_id?: string; event_id?: string };
  filters?: Params;
  empty: ReactNode;
}

export function DeliveryTable({ scope = {}, filters = {}, empty }: DeliveryTableProps): ReactNode {
  const query = useRead<List<Delivery>>("/deliveries", {
    ...scope,
    ...filters,
    ...useFilters("cursor"),
    limit: PAGE_SIZE,
  });
  const endpoint = ({ endpoint_url }: Delivery): string => (endpoint_url ? shortUrl(endpoint_url) : "Deleted endpoint");
  return (
    <Loaded query={query}>
      {({ data, next_cursor }) => (
        <>
          {data.length === 0 && (Object.keys(filters).length > 0 ? <NoMatch what="deliveries" /> : empty)}
          <Table
            rows={data}
            columns={[
              {
                name: scope.event_id ? "Endpoint" : "Event type",
                width: scope.event_id ? undefined : 170,
                narrow: "left",
                cell: (row) => (
                  <Link className="row-link" to={`/deliveries/${row.id}`}>
                    <span className="clip">{scope.event_id ? endpoint(row) : row.event_type}</span>
                  </Link>
                ),
              },
              !scope.event_id &&
                !scope.endpoint_id && {
                  name: "Endpoint",
                  narrow: "full",
                  cell: (row) => <span className="clip muted">{endpoint(row)}</span>,
                },
              { name: "Status", width: 118, narrow: "right", cell: (row) => <DeliveryBadge delivery={row} /> },
              { name: "Last response", narrow: "left", cell: (row) => <LastResponse attempt={row.attempts.at(-1)} /> },
              { name: "Attempts", width: 76, narrow: "hidden", cell: (row) => row.attempts.length },
              { name: "Created", width: 92, narrow: "right", cell: (row) => <Relative time={row.created_at} /> },
            ]}
          />
          <Pager next={next_cursor} />
        </>
      )}
    </Loaded>
  );
}
