import { readFile } from "node:fs/promises";
import { join } from "node:path";
import fastifyStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";
import type { Settings } from "../../domain/settings.ts";

const BUILT = join(import.meta.dirname, "../../dashboard");

/** Listed one by one, so that a mistyped API path gets a problem document and not a page. */
const PAGES = [
  "/",
  "/overview",
  "/endpoints",
  "/endpoints/:id",
  "/deliveries",
  "/deliveries/:id",
  "/events",
  "/events/:id",
  "/catalog",
];

function contentSecurityPolicy(frameAncestors: string[]): string {
  return [
    "default-src 'none'",
    ...["script-src", "style-src", "img-src", "connect-src", "base-uri"].map((directive) => `${directive} 'self'`),
    "form-action 'none'",
    "require-trusted-types-for 'script'",
    `frame-ancestors ${frameAncestors.join(" ") || "'none'"}`,
  ].join("; ");
}

export function registerDashboard(app: FastifyInstance, { frameAncestors }: Pick<Settings, "frameAncestors">): void {
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": contentSecurityPolicy(frameAncestors),
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    // It names the assets of this release.
    "cache-control": "no-cache",
  };
  for (const path of PAGES) {
    app.get(path, async (request, reply) => {
      // A relative base lets a proxy serve the dashboard under any path.
      const depth = request.url.replace(/\?.*/, "").split("/").length - 2;
      const base = `<base href="./${"../".repeat(depth)}" />`;
      const page = await readFile(join(BUILT, "index.html"), "utf8");
      return reply.headers(headers).send(page.replace('<base href="/" />', base));
    });
  }
  // An asset's name holds a hash of its content.
  app.register(fastifyStatic, {
    root: join(BUILT, "assets"),
    prefix: "/assets/",
    decorateReply: false,
    index: false,
    immutable: true,
    maxAge: "1y",
  });
}
