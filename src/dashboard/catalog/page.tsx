import type { ReactNode } from "react";
import { Link } from "react-router";
import { call, withParams } from "../api/client.ts";
import type { EventType } from "../api/types.ts";
import { textIfAny, useCatalog } from "../api/verbatim.ts";
import { PublishButton } from "../events/publish.tsx";
import { useViewer } from "../session/viewer.ts";
import { Json } from "../ui/code.tsx";
import { FormDialog, Opener } from "../ui/dialog.tsx";
import { useFilters } from "../ui/filters.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Card, Page } from "../ui/surfaces.tsx";
import { EntryForm, entryPath } from "./form.tsx";

function Entry({ entry }: { entry: EventType }): ReactNode {
  const { name } = entry;
  const [example, schema] = [textIfAny(entry.example), textIfAny(entry.schema)];
  const { isOperator } = useViewer();
  const actions = isOperator && (
    <div className="row">
      <PublishButton type={name} />
      <Opener label="Edit">{(close) => <EntryForm entry={entry} onClose={close} />}</Opener>
      <Opener label="Remove">
        {(close) => (
          <FormDialog
            title={`Remove ${name}?`}
            submit="Remove type"
            destructive
            action={() => call("DELETE", entryPath(name))}
            onClose={close}
          >
            <p>Events of this type can still be published, and are no longer checked against a schema.</p>
          </FormDialog>
        )}
      </Opener>
    </div>
  );
  return (
    <Card title={name} actions={actions}>
      <p className="prose">
        {entry.description} <Link to={withParams("/events", { type: name })}>See these events</Link>
      </p>
      {example && <Json label="Example" text={example} startIndented />}
      {schema ? (
        <Json label="Schema" text={schema} startIndented />
      ) : (
        <p className="muted">It has no schema, so its data may be any JSON.</p>
      )}
    </Card>
  );
}

function Entries({ entries }: { entries: EventType[] }): ReactNode {
  const { type } = useFilters("type");
  const { isOperator } = useViewer();
  const chosen = entries.find(({ name }) => name === type) ?? entries[0];
  if (!chosen) {
    return (
      <div className="card">
        <Empty title="The catalog is empty">
          {isOperator
            ? "Add the types that you publish, so that customers can pick from them. Publishing works without it."
            : "No event types are described yet. An endpoint can still receive all types, or those that you name."}
        </Empty>
      </div>
    );
  }
  return (
    <div className="with-index">
      <nav className="card index" aria-label="Event types">
        {entries.map(({ name, description }) => (
          <Link
            key={name}
            className="entry"
            to={withParams("/catalog", { type: name })}
            aria-current={name === chosen.name}
          >
            <strong className="clip">{name}</strong>
            <span className="clip muted small">{description}</span>
          </Link>
        ))}
      </nav>
      <Entry key={chosen.name} entry={chosen} />
    </div>
  );
}

export function CatalogPage(): ReactNode {
  const add = useViewer().isOperator && (
    <Opener label="Add event type" className="primary">
      {(close) => <EntryForm onClose={close} />}
    </Opener>
  );
  return (
    <Page title="Catalog" about="The types of event, and what their data looks like." actions={add}>
      <Loaded query={useCatalog()}>{(entries) => <Entries entries={entries} />}</Loaded>
    </Page>
  );
}
