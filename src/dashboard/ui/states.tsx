import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { ApiError } from "../api/client.ts";
import { Notice } from "./surfaces.tsx";

export function Empty({
  title,
  children,
  action,
}: {
  title: string;
  children: ReactNode;
  action?: ReactNode;
}): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-busy="true" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

export function NotFound({ what }: { what: string }): ReactNode {
  return (
    <div className="empty">
      <h1>No such {what}</h1>
      <p>
        Check the address. It may also have been deleted, or be older than the retention period.{" "}
        <Link to="/">Go to the start</Link>
      </p>
    </div>
  );
}

/** Why an action was refused, in the API's words. */
export function Refusal({ error }: { error: Error | null }): ReactNode {
  return (
    error && (
      <Notice tone="bad" role="alert" title="That did not work">
        <p>{error.message}</p>
      </Notice>
    )
  );
}

interface LoadedProps<T> {
  query: UseQueryResult<T>;
  /** What the page is about, where a 404 means that there is no such page. */
  what?: string;
  children(data: T): ReactNode;
}

/** Shows a query's data, or why there is none. Data stays up while a refresh fails: the shell says so. */
export function Loaded<T>({ query, what, children }: LoadedProps<T>): ReactNode {
  if (what && query.error instanceof ApiError && query.error.status === 404) return <NotFound what={what} />;
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  const isBadRequest = query.error instanceof ApiError && query.error.status === 400;
  const retry = !isBadRequest && (
    <button type="button" onClick={() => query.refetch()}>
      Try again
    </button>
  );
  return (
    <div role="alert">
      <Empty title={isBadRequest ? "Check the filters" : "This could not be loaded"} action={retry}>
        {query.error.message}
      </Empty>
    </div>
  );
}
