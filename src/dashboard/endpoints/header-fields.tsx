import { type ReactNode, useState } from "react";
import { Icon } from "../ui/icon.tsx";

export function typedHeaders(form: FormData): Record<string, string> {
  const values = form.getAll("header_value").map(String);
  const pairs = form.getAll("header_name").map((name, index) => [String(name).trim(), values[index]]);
  const given = pairs.filter(([name, value]) => name || value);
  const headers = Object.fromEntries(given);
  if (Object.keys(headers).length < given.length) throw new Error("Two custom headers have the same name.");
  return headers;
}

/** A stored value comes as asterisks, and is kept if they are sent back. */
export function HeaderFields({ headers }: { headers: Record<string, string> }): ReactNode {
  const [rows, setRows] = useState(Object.entries(headers).map(([name, value], key) => ({ key, name, value })));
  const add = (): void => setRows([...rows, { key: (rows.at(-1)?.key ?? 0) + 1, name: "", value: "" }]);
  return (
    <fieldset className="stack tight">
      <legend>Custom headers</legend>
      {rows.map((row) => (
        <div key={row.key} className="pair">
          <input
            name="header_name"
            aria-label="Header name"
            placeholder="Name"
            autoComplete="off"
            defaultValue={row.name}
          />
          <input
            name="header_value"
            aria-label="Header value"
            placeholder="Value"
            autoComplete="off"
            defaultValue={row.value}
          />
          <button
            type="button"
            className="quiet"
            aria-label="Remove header"
            onClick={() => setRows(rows.filter((other) => other !== row))}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
      <div>
        <button type="button" onClick={add}>
          <Icon name="plus" />
          Add header
        </button>
      </div>
    </fieldset>
  );
}
