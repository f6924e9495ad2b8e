import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { safeError } from "../../db/connect.ts";
import type { Context } from "../context.ts";
import { ApiError } from "../errors.ts";

const PATIENCE_MS = 2000;

export function addProbes(app: FastifyInstance, { db, workerProblem }: Context): void {
  app.get("/healthz", async () => ({ status: "ok" }));

  // Publishing needs only Postgres, so a load balancer should keep sending to an API whose Temporal is away.
  app.get("/readyz", async () => {
    const cause = await Promise.race([
      db.query("SELECT").then(
        () => undefined,
        (error) => safeError(error).message,
      ),
      sleep(PATIENCE_MS, "no answer in 2 s", { ref: false }),
    ]);
    if (cause) throw new ApiError("unavailable", `Postgres is unreachable: ${cause}`);
    const problem = workerProblem?.();
    const temporal = workerProblem ? (problem ?? "ok") : "not used by this role";
    return { status: problem ? "degraded" : "ok", postgres: "ok", temporal };
  });
}
