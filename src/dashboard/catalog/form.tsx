import type { ReactNode } from "react";
import { useSearchParams } from "react-router";
import { call } from "../api/client.ts";
import type { EventType } from "../api/types.ts";
import { textIfAny, typedJson, useCatalog } from "../api/verbatim.ts";
import { FormDialog } from "../ui/dialog.tsx";
import { Input, TextArea, textOf } from "../ui/fields.tsx";

export const entryPath = (name: string): string => `/event-types/${encodeURIComponent(name)}`;

export function EntryForm({ entry, onClose }: { entry?: EventType; onClose(): void }): ReactNode {
  const [, setParams] = useSearchParams();
  const catalog = useCatalog().data;
  function save(form: FormData): Promise<Pick<EventType, "name">> {
    const name = entry?.name ?? textOf(form, "name") ?? "";
    // The API would replace it.
    if (!entry && catalog?.some((other) => other.name === name)) throw new Error(`${name} is already in the catalog.`);
    return call("PUT", entryPath(name), {
      description: textOf(form, "description") ?? "",
      schema: typedJson("The schema", textOf(form, "schema")),
      example: typedJson("The example", textOf(form, "example")),
    });
  }
  function show({ name }: Pick<EventType, "name">): void {
    setParams({ type: name });
    onClose();
  }
  return (
    <FormDialog
      title={entry ? `Edit ${entry.name}` : "Add an event type"}
      submit="Save"
      action={save}
      onDone={show}
      onClose={onClose}
    >
      {!entry && <Input label="Name" name="name" required placeholder="payout.paid" />}
      <TextArea label="Description" name="description" rows={2} className="prose" defaultValue={entry?.description} />
      <TextArea
        label="Example"
        name="example"
        rows={5}
        hint="Optional. An example of data, as JSON."
        defaultValue={textIfAny(entry?.example)}
      />
      <TextArea
        label="Schema"
        name="schema"
        rows={7}
        hint="Optional. With a JSON Schema, events whose data does not fit are refused."
        defaultValue={textIfAny(entry?.schema)}
      />
    </FormDialog>
  );
}
