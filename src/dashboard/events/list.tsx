import type { ReactNode } from "react";
import { Link } from "react-router";
import { ApiError, call } from "../api/client.ts";
import { useRead } from "../api/hooks.ts";
import type { Event, List } from "../api/types.ts";
import { PortalLinkButton } from "../session/portal-link.tsx";
import { useViewer } from "../session/viewer.ts";
import { NoMatch, Pager, TextFilter, TimeFilters, useFilters } from "../ui/filters.tsx";
import { plural } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/states.tsx";
import { Page } from "../ui/surfaces.tsx";
import { PAGE_SIZE, Table } from "../ui/table.tsx";
import { Relative } from "../ui/time.tsx";
import { PublishButton } from "./publish.tsx";

type Row = Omit<Event, "data">;

async function findById(id: string): Promise<List<Row>> {
  try {
    return { data: [await call<Row>("GET", `/events/${encodeURIComponent(id.toLowerCase())}`)], next_cursor: null };
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return { data: [], next_cursor: null };
    throw error;
  }
}

function Reach({ event: { delivery_count, missed_endpoint_ids: missed } }: { event: Row }): ReactNode {
  return (
    <span className="muted">
      {[
        delivery_count > 0 && plural(delivery_count, "delivery", "deliveries"),
        missed.length > 0 && `${missed.length} missed`,
      ]
        .filter(Boolean)
        .join(", ") || "No endpoint matched"}
    </span>
  );
}

export function EventsPage(): ReactNode {
  const { isOperator } = useViewer();
  const filters = useFilters("id", "type", "tenant", "since", "until", "cursor");
  const { id } = filters;
  const query = useRead<List<Row>>(
    "/events",
    { ...filters, include_data: false, limit: PAGE_SIZE },
    id ? { read: () => findById(id), every: false } : {},
  );
  const actions = isOperator && (
    <>
      <PortalLinkButton tenant={filters.tenant} />
      <PublishButton className="primary" type={filters.type} tenant={filters.tenant} />
    </>
  );
  const empty = (
    <Empty title="No events yet">
      {isOperator
        ? "Publish one from here, or have your application POST it to /api/v1/events."
        : "They appear here as they are published."}
    </Empty>
  );
  return (
    <Page title="Events" about="Everything that was published, newest first." actions={actions}>
      <div className="filters">
        <TextFilter name="id" label="Event id" placeholder="evt_…" />
        <TextFilter name="type" label="Event type" placeholder="Its whole name" />
        {isOperator && <TextFilter name="tenant" label="Tenant" />}
        <TimeFilters />
      </div>
      <div className="card">
        <Loaded query={query}>
          {({ data, next_cursor }) => (
            <>
              {data.length === 0 && (Object.keys(filters).length > 0 ? <NoMatch what="events" /> : empty)}
              <Table
                rows={data}
                columns={[
                  {
                    name: "Event type",
                    narrow: "left",
                    cell: (row) => (
                      <Link className="row-link" to={`/events/${row.id}`}>
                        <span className="clip">{row.type}</span>
                      </Link>
                    ),
                  },
                  { name: "Id", width: 290, narrow: "hidden", cell: (row) => <code className="muted">{row.id}</code> },
                  isOperator && {
                    name: "Tenant",
                    narrow: "right",
                    cell: (row) => <span className="clip">{row.tenant}</span>,
                  },
                  { name: "Deliveries", narrow: "left", cell: (row) => <Reach event={row} /> },
                  { name: "Published", width: 100, narrow: "right", cell: (row) => <Relative time={row.created_at} /> },
                ]}
              />
              <Pager next={next_cursor} />
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
