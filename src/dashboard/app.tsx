import type { ReactNode } from "react";
import { BrowserRouter, Navigate, Route, Routes } from "react-router";
import { BASE } from "./api/client.ts";
import { CatalogPage } from "./catalog/page.tsx";
import { DeliveriesPage } from "./deliveries/list.tsx";
import { DeliveryPage } from "./deliveries/page.tsx";
import { EndpointsPage } from "./endpoints/list.tsx";
import { EndpointPage } from "./endpoints/page.tsx";
import { EventsPage } from "./events/list.tsx";
import { EventPage } from "./events/page.tsx";
import { OverviewPage } from "./overview/page.tsx";
import { Gate } from "./session/gate.tsx";
import { useViewer } from "./session/viewer.ts";
import { Shell } from "./shell.tsx";
import { NotFound } from "./ui/states.tsx";

function Start(): ReactNode {
  return <Navigate replace to={useViewer().isOperator ? "/overview" : "/endpoints"} />;
}

/** The server answers the same paths: see `PAGES` in src/api/http/dashboard.ts. */
export function App(): ReactNode {
  return (
    <BrowserRouter basename={BASE}>
      <Gate>
        <Routes>
          <Route element={<Shell />}>
            <Route index element={<Start />} />
            <Route path="overview" element={<OverviewPage />} />
            <Route path="endpoints" element={<EndpointsPage />} />
            <Route path="endpoints/:id" element={<EndpointPage />} />
            <Route path="deliveries" element={<DeliveriesPage />} />
            <Route path="deliveries/:id" element={<DeliveryPage />} />
            <Route path="events" element={<EventsPage />} />
            <Route path="events/:id" element={<EventPage />} />
            <Route path="catalog" element={<CatalogPage />} />
            <Route path="*" element={<NotFound what="page" />} />
          </Route>
        </Routes>
      </Gate>
    </BrowserRouter>
  );
}
