import Fastify, { type FastifyInstance } from "fastify";
import type { Context } from "../context.ts";
import { ApiError } from "../errors.ts";
import { METRICS_CONTENT_TYPE } from "../metrics.ts";
import { operations } from "../operations/index.ts";
import { registerDashboard } from "./dashboard.ts";
import { openApiDocument } from "./openapi.ts";
import { addProbes } from "./probes.ts";
import { sendProblem } from "./problem.ts";
import { addReference } from "./reference.ts";
import { addRoutes } from "./routes.ts";

export function createApp(context: Context): FastifyInstance {
  const app = Fastify({
    // Fastify's default lets a client take for ever over its body.
    requestTimeout: 120_000,
    // A request that still comes in during shutdown is served, and its connection then closed.
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 4096 },
    frameworkErrors: (error, _request, reply) => sendProblem(reply, error, context.log),
  });
  app.setErrorHandler((error, _request, reply) => sendProblem(reply, error, context.log));
  app.setNotFoundHandler(({ method, url }) => {
    throw new ApiError("not_found", `There is no route ${method} ${url.split("?")[0]}; /docs lists them`);
  });

  addRoutes(app, context, operations);
  addProbes(app, context);
  addReference(app, operations);
  app.get("/metrics", async ({ headers }, reply) => {
    const text = await context.metrics.scrape(headers.authorization);
    return reply.type(METRICS_CONTENT_TYPE).send(text);
  });
  registerDashboard(app, context.settings);
  let document: object | undefined;
  app.get("/openapi.json", async () => {
    document ??= openApiDocument(operations);
    return document;
  });
  return app;
}
