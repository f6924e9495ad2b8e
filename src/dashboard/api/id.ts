import { useParams } from "react-router";

/** The id in the page's address, escaped so that it stays one segment of an API path. */
export function useIdParam(): string {
  return encodeURIComponent(useParams().id ?? "");
}
