export interface ApiResponse {
  status: number;
  headers: Headers;
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into whatever JSON came back
  body: any;
}

/** A string body is sent as it is; anything else as JSON. */
type Call = (path: string, body?: unknown, headers?: Record<string, string>) => Promise<ApiResponse>;

export interface Api extends Record<"get" | "post" | "put" | "patch" | "delete", Call> {
  /** The same API under another key or token. */
  as(token: string): Api;
}

/** A client for paths under `/api/v1`. It returns errors as it does any other response. */
export function createApi(url: string, token: string): Api {
  const call =
    (method: string): Call =>
    async (path, body, headers) => {
      const response = await fetch(`${url}/api/v1${path}`, {
        method,
        headers: {
          authorization: `Bearer ${token}`,
          ...(body !== undefined && { "content-type": "application/json" }),
          ...headers,
        },
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      const text = await response.text();
      const isJson = text !== "" && response.headers.get("content-type")?.includes("json");
      return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
    };
  return {
    get: call("GET"),
    post: call("POST"),
    put: call("PUT"),
    patch: call("PATCH"),
    delete: call("DELETE"),
    as: (other) => createApi(url, other),
  };
}
