/** What came of one request. Every string fits a Postgres `text` column. */
export interface Result {
  /** Null when no status arrived. */
  statusCode: number | null;
  /** `<cause code>: <plain words>` when no status arrived. It never holds a URL, a secret or a header value. */
  error: string | null;
  responseBody: string | null;
  location: string | null;
  retryAfter: string | null;
}

export type Verdict = "succeeded" | "retry" | "gone" | "rejected";

/** Every verdict but `succeeded` counts as a failure of the endpoint. */
export function judge(statusCode: number | null, retryClientErrors: boolean): Verdict {
  if (statusCode === null) return "retry";
  if (statusCode >= 200 && statusCode < 300) return "succeeded";
  if (statusCode === 410) return "gone";
  const refusal = statusCode >= 400 && statusCode < 500 && statusCode !== 408 && statusCode !== 429;
  return refusal && !retryClientErrors ? "rejected" : "retry";
}
