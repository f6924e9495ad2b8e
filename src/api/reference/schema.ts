/** The parts of JSON Schema that the OpenAPI document uses. */
export interface Schema {
  $ref?: string;
  type?: string | string[];
  format?: string;
  description?: string;
  enum?: unknown[];
  const?: unknown;
  default?: unknown;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  maxItems?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  anyOf?: Schema[];
  oneOf?: Schema[];
}

export type Components = Record<string, Schema>;

export function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Descriptions are Markdown, of which only code spans are used. */
export function prose(text = ""): string {
  return escapeHtml(text).replace(/`([^`]+)`/g, "<code>$1</code>");
}

/** The schema with its reference followed, and with "this or null" folded into one. */
function flatten(schema: Schema, components: Components): Schema {
  const { $ref, anyOf, oneOf, ...own } = schema;
  if ($ref) return { ...flatten(components[$ref.split("/").at(-1) ?? ""] ?? {}, components), ...own };
  const choices = (anyOf ?? oneOf ?? []).map((choice) => flatten(choice, components));
  if (choices.length === 0) return schema;
  return { ...choices[0], ...own, type: [...new Set(choices.flatMap((choice) => choice.type ?? "any JSON"))] };
}

function typeName(schema: Schema, components: Components): string {
  const names = [schema.type ?? "any JSON"].flat().map((type) => {
    if (type === "array") return `array of ${typeName(flatten(schema.items ?? {}, components), components)}`;
    return type === "string" && schema.format === "date-time" ? "time" : type;
  });
  return names.join(" or ");
}

function limits(schema: Schema): string {
  const code = (value: unknown): string => `<code>${escapeHtml(JSON.stringify(value))}</code>`;
  // Zod gives every integer the bounds of a safe one.
  const bound = (words: string, value?: number): string[] =>
    value === undefined || Math.abs(value) === Number.MAX_SAFE_INTEGER
      ? []
      : [words.replace("#", value.toLocaleString("en"))];
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  return [
    ...(values ? [values.map(code).join(" ")] : []),
    ...bound("at least #", schema.minimum),
    ...bound("at most #", schema.maximum),
    ...bound("up to # characters", schema.maxLength),
    ...bound("up to # items", schema.maxItems),
    ...(schema.default === undefined ? [] : [`default ${code(schema.default)}`]),
  ].join(" · ");
}

export function renderField(name: string, given: Schema, required: boolean, components: Components): string {
  const schema = flatten(given, components);
  const notes = limits(schema);
  return `<li><code class="name">${escapeHtml(name)}</code>
    <span class="quiet">${escapeHtml(typeName(schema, components))}</span>
    ${required ? '<span class="required">required</span>' : ""}
    ${schema.description ? `<p>${prose(schema.description)}</p>` : ""}
    ${notes ? `<p class="quiet">${notes}</p>` : ""}
    ${renderFields(schema.items ?? schema, components, required)}</li>`;
}

/** An object's fields, as a nested list. Every field of a response is there, so `markRequired` is for requests. */
export function renderFields(given: Schema, components: Components, markRequired: boolean): string {
  const { properties = {}, required = [] } = flatten(given, components);
  const items = Object.entries(properties).map(([name, schema]) =>
    renderField(name, schema, markRequired && required.includes(name), components),
  );
  return items.length > 0 ? `<ul class="fields">${items.join("")}</ul>` : "";
}
