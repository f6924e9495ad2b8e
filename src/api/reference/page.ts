import { createHash } from "node:crypto";
import { type Components, escapeHtml, prose, renderField, renderFields, type Schema } from "./schema.ts";
import { STYLE } from "./style.ts";

interface Message {
  description?: string;
  content?: Record<string, { schema?: Schema }>;
}

interface Operation {
  summary?: string;
  description?: string;
  tags?: string[];
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema?: Schema }[];
  requestBody?: Message;
  responses?: Record<string, Message>;
}

export interface OpenApiDocument {
  info: { title: string; version: string; description?: string };
  paths: Record<string, Record<string, Operation>>;
  components?: { schemas?: Components };
}

type Route = Operation & { method: string; path: string; anchor: string };

/** The page has no script, and loads nothing. */
export const REFERENCE_POLICY = `default-src 'none'; img-src data:; style-src 'sha256-${createHash("sha256").update(STYLE).digest("base64")}'`;

const PARAMETER_HEADINGS = { path: "Path", query: "Query", header: "Headers" };

const badge = ({ method }: Route): string => `<span class="method ${method}">${method}</span>`;
const bodySchema = (message?: Message): Schema => Object.values(message?.content ?? {})[0]?.schema ?? {};
const part = (heading: string, content: string): string => (content ? `<h4>${heading}</h4>${content}` : "");

function renderRoute(route: Route, components: Components): string {
  const parameters = Object.entries(PARAMETER_HEADINGS).map(([place, heading]) => {
    const fields = (route.parameters ?? [])
      .filter((parameter) => parameter.in === place)
      .map(({ name, description, schema, required = false }) =>
        renderField(name, { description, ...schema }, required, components),
      );
    return part(heading, fields.length > 0 ? `<ul class="fields">${fields.join("")}</ul>` : "");
  });
  const responses = Object.entries(route.responses ?? {}).map(([status, response]) => {
    const label = `<code class="name">${escapeHtml(status)}</code> ${prose(response.description)}`;
    const fields = renderFields(bodySchema(response), components, false);
    return fields ? `<details><summary>${label}</summary>${fields}</details>` : `<div>${label}</div>`;
  });
  return `<section id="${route.anchor}">
    <h3>${prose(route.summary)}</h3>
    <div class="route">${badge(route)} <code>${escapeHtml(route.path)}</code></div>
    ${route.description ? `<p>${prose(route.description)}</p>` : ""}
    ${parameters.join("")}
    ${part("Body", renderFields(bodySchema(route.requestBody), components, true))}
    ${part("Responses", responses.join(""))}
  </section>`;
}

export function renderReference({ info, paths, components }: OpenApiDocument): string {
  const groups = new Map<string, Route[]>();
  for (const [path, operations] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      const anchor = `${method}${path}`.replace(/\W+/g, "-").replace(/-$/, "");
      const tag = operation.tags?.[0] ?? "Other";
      groups.set(tag, [...(groups.get(tag) ?? []), { ...operation, method, path, anchor }]);
    }
  }
  const byGroup = (render: (route: Route) => string): string =>
    [...groups].map(([tag, routes]) => `<h2>${escapeHtml(tag)}</h2>${routes.map(render).join("")}`).join("");
  const title = `${escapeHtml(info.title)} reference`;
  const introduction = (info.description ?? "").split("\n\n").map((paragraph) => `<p>${prose(paragraph)}</p>`);

  return `<!doctype html><html lang="en"><head><meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
    <title>${title}</title><style>${STYLE}</style></head><body>
    <nav aria-label="Routes">
      ${byGroup((route) => `<a href="#${route.anchor}">${badge(route)}<span>${prose(route.summary ?? route.path)}</span></a>`)}
    </nav>
    <main><h1>${title}</h1>
      <p class="quiet">Version ${escapeHtml(info.version)} · <a href="openapi.json">OpenAPI document</a></p>
      ${introduction.join("")}
      <p>Send the API key or a token as <code>Authorization: Bearer …</code>. Bodies are JSON. Times go out in UTC and
        come in with any offset. An error is an RFC 9457 problem document, whose <code>code</code> is shown here
        beside its status.</p>
      ${byGroup((route) => renderRoute(route, components?.schemas ?? {}))}
    </main></body></html>`;
}
