import { once } from "node:events";
import { createServer } from "node:http";
import type { Queryable } from "../db/connect.ts";
import { errorMessage } from "./log.ts";

interface WorkerHealthOptions {
  db: Queryable;
  host: string;
  port: number;
  workerProblem?: () => string | undefined;
}

/** `/healthz` and `/readyz` for a process that has no API. */
export async function startWorkerHealth(options: WorkerHealthOptions): Promise<{ stop(): Promise<void> }> {
  const { db, host, port, workerProblem } = options;
  const problem = (): Promise<string | undefined> =>
    db.query("SELECT").then(workerProblem, (error) => `Postgres is unreachable: ${errorMessage(error)}`);

  const server = createServer(async (request, response) => {
    const path = request.url?.split("?")[0];
    if (path !== "/healthz" && path !== "/readyz") return response.writeHead(404).end();
    const detail = path === "/readyz" ? await problem() : undefined;
    return response
      .writeHead(detail ? 503 : 200, { "content-type": detail ? "application/problem+json" : "application/json" })
      .end(JSON.stringify(detail ? { title: "Service Unavailable", status: 503, detail } : { status: "ok" }));
  });
  await once(server.listen(port, host), "listening");
  return {
    async stop(): Promise<void> {
      server.close().closeAllConnections();
    },
  };
}
