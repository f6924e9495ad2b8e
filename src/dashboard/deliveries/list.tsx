import type { ReactNode } from "react";
import { useViewer } from "../session/viewer.ts";
import { TextFilter, TimeFilters, useFilters } from "../ui/filters.tsx";
import { Empty } from "../ui/states.tsx";
import { Page } from "../ui/surfaces.tsx";
import { DeliveryTable, StatusFilter } from "./table.tsx";

export function DeliveriesPage(): ReactNode {
  const filters = useFilters("status", "type", "tenant", "since", "until");
  const empty = (
    <Empty title="No deliveries yet">One appears here for each event and each endpoint that it matches.</Empty>
  );
  return (
    <Page title="Deliveries" about="Each is one event on its way to one endpoint.">
      <div className="filters">
        <StatusFilter />
        <TextFilter name="type" label="Event type" placeholder="Its whole name" />
        {useViewer().isOperator && <TextFilter name="tenant" label="Tenant" />}
        <TimeFilters />
      </div>
      <div className="card">
        <DeliveryTable filters={filters} empty={empty} />
      </div>
    </Page>
  );
}
