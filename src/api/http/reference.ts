import type { FastifyInstance } from "fastify";
import type { Operation } from "../operation.ts";
import { type OpenApiDocument, REFERENCE_POLICY, renderReference } from "../reference/page.ts";
import { openApiDocument } from "./openapi.ts";

export function addReference(app: FastifyInstance, operations: Operation[]): void {
  let page: string | undefined;
  app.get("/docs", (_request, reply) => {
    page ??= renderReference(openApiDocument(operations) as OpenApiDocument);
    return reply.type("text/html; charset=utf-8").header("content-security-policy", REFERENCE_POLICY).send(page);
  });
}
