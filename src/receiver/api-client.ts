import { messageOf } from "./log.ts";

export interface ApiAccess {
  /** Where Hookwright is, with or without `/api/v1`. */
  url: string;
  token: string;
  signal?: AbortSignal;
}

export interface ApiCall {
  method?: "POST" | "PATCH" | "DELETE";
  query?: Record<string, string | number | boolean | undefined>;
  /** JSON text, so that the bytes of `data` are the caller's. */
  body?: string;
}

export class ApiError extends Error {
  /** Undefined when no answer came. */
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

/** Longer than a test delivery's default deadline, which is the slowest call. */
const TIMEOUT_MS = 60_000;

function detailOf(response: Response, text: string): string {
  const problem = response.headers.get("content-type")?.includes("problem+json") ? JSON.parse(text) : {};
  return problem.detail ?? problem.title ?? `${response.url} answered ${response.status} ${response.statusText}`;
}

/** Returns the answer's text unparsed, since parsing would change the numbers in `data`. */
export async function callApi({ url, token, signal }: ApiAccess, path: string, call: ApiCall = {}): Promise<string> {
  const target = new URL(`${url.trim().replace(/(\/api\/v1)?\/*$/, "")}/api/v1${path}`);
  for (const [name, value] of Object.entries(call.query ?? {})) {
    if (value !== undefined) target.searchParams.set(name, String(value));
  }
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  let response: Response;
  let text: string;
  try {
    response = await fetch(target, {
      method: call.method,
      headers: { authorization: `Bearer ${token.trim()}`, ...(call.body && { "content-type": "application/json" }) },
      body: call.body,
      redirect: "manual",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch (error) {
    // fetch quotes a header that it cannot send.
    const cause = messageOf((error as Error).cause ?? error).replaceAll(token.trim(), "…");
    throw new ApiError(`Cannot reach Hookwright at ${target.origin}: ${cause}`);
  }
  if (!response.ok) throw new ApiError(detailOf(response, text), response.status);
  return text;
}
