import { type ReactNode, useState } from "react";
import { useCatalog } from "../api/verbatim.ts";
import { Check, Input, Segments, textOf } from "../ui/fields.tsx";

/** Null means every type. */
export function pickedTypes(form: FormData): string[] | null {
  if (!form.has("other_types")) return null;
  const others = textOf(form, "other_types")?.split(/[\s,]+/) ?? [];
  const types = [...new Set([...form.getAll("types").map(String), ...others])].filter(Boolean);
  // The API would take an empty list for every type.
  if (types.length === 0) throw new Error("Pick at least one event type, or choose all types.");
  return types;
}

function Choices({ chosen }: { chosen: string[] }): ReactNode {
  const catalog = useCatalog().data ?? [];
  const listed = new Map([
    ...chosen.map((name) => [name, ""] as const),
    ...catalog.map(({ name, description }) => [name, description] as const),
  ]);
  return (
    <>
      {listed.size > 0 && (
        <div className="choices stack tight">
          {[...listed].map(([name, description]) => (
            <Check key={name} name="types" value={name} defaultChecked={chosen.includes(name)}>
              <code>{name}</code> <span className="muted">{description}</span>
            </Check>
          ))}
        </div>
      )}
      <Input
        label={listed.size > 0 ? "Other types" : "Types"}
        name="other_types"
        hint="Names or groups, such as payout.*, separated by commas."
      />
    </>
  );
}

export function TypePicker({ chosen }: { chosen: string[] }): ReactNode {
  const [which, setWhich] = useState(chosen.length > 0 ? "some" : "all");
  return (
    <fieldset className="stack tight">
      <legend>Event types</legend>
      <div>
        <Segments
          label="Which types"
          options={{ all: "All types", some: "Only some" }}
          value={which}
          onChange={setWhich}
        />
      </div>
      {which === "some" && <Choices chosen={chosen} />}
    </fieldset>
  );
}
