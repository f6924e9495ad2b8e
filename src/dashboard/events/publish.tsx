import { type ReactNode, useId, useState } from "react";
import { useNavigate } from "react-router";
import { call } from "../api/client.ts";
import type { AcceptedEvent } from "../api/types.ts";
import { textIfAny, typedJson, useCatalog } from "../api/verbatim.ts";
import { FormDialog, Opener } from "../ui/dialog.tsx";
import { Input, TextArea, textOf } from "../ui/fields.tsx";
import { indent } from "../ui/json-text.ts";

function publish(form: FormData): Promise<AcceptedEvent> {
  return call("POST", "/events", {
    type: textOf(form, "type"),
    tenant: textOf(form, "tenant"),
    data: typedJson("Data", textOf(form, "data")),
  });
}

interface Start {
  type?: string;
  tenant?: string;
}

function PublishForm({ onClose, ...start }: Start & { onClose(): void }): ReactNode {
  const navigate = useNavigate();
  const catalog = useCatalog().data ?? [];
  const listId = useId();
  const [type, setType] = useState(start.type ?? "");
  const [typed, setTyped] = useState<string>();
  const example = textIfAny(catalog.find(({ name }) => name === type.trim())?.example);
  return (
    <FormDialog
      title="Publish an event"
      submit="Publish"
      action={publish}
      onDone={({ id }) => navigate(`/events/${id}`)}
      onClose={onClose}
    >
      <div className="halves">
        <Input
          label="Event type"
          name="type"
          list={listId}
          required
          placeholder="payout.paid"
          value={type}
          onChange={(event) => setType(event.target.value)}
        />
        <Input label="Tenant" name="tenant" placeholder="default" defaultValue={start.tenant} />
      </div>
      <datalist id={listId}>
        {catalog.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <TextArea
        label="Data"
        name="data"
        rows={9}
        required
        hint="Any JSON. It is sent exactly as typed, to every matching endpoint of the tenant."
        value={typed ?? indent(example ?? "{}")}
        onChange={(event) => setTyped(event.target.value)}
      />
    </FormDialog>
  );
}

export function PublishButton({ className, ...start }: Start & { className?: string }): ReactNode {
  return (
    <Opener label="Publish event" className={className}>
      {(close) => <PublishForm {...start} onClose={close} />}
    </Opener>
  );
}
