import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from "react";
import { useSearchParams } from "react-router";
import { Input, Segments } from "./fields.tsx";
import { Empty } from "./states.tsx";
import { fromLocalInput, toLocalInput } from "./time.tsx";

/** The named parameters of the page's URL, where filters live so that a view can be bookmarked and shared. */
export function useFilters<Name extends string>(...names: Name[]): Partial<Record<Name, string>> {
  const [params] = useSearchParams();
  const given = names.map((name) => [name, params.get(name)?.trim()]).filter(([, value]) => value);
  return Object.fromEntries(given);
}

function useFilter(name: string): [string, (value: string | undefined) => void] {
  const [params, setParams] = useSearchParams();
  function set(value: string | undefined): void {
    // Read afresh: another filter may have changed since this one's timer was set.
    const next = new URLSearchParams(location.search);
    next.delete("cursor");
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: name !== "cursor" });
  }
  return [params.get(name) ?? "", set];
}

const TYPING_PAUSE_MS = 300;

export function TextFilter({ name, ...props }: { name: string } & ComponentProps<typeof Input>): ReactNode {
  const [value, set] = useFilter(name);
  const [typed, setTyped] = useState<string>();
  const timer = useRef(0);
  useEffect(() => () => clearTimeout(timer.current), []);
  function type(text: string): void {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(set, TYPING_PAUSE_MS, text);
  }
  if (typed === value) setTyped(undefined);
  return <Input type="search" value={typed ?? value} onChange={(event) => type(event.target.value)} {...props} />;
}

function TimeFilter({ name, label }: { name: string; label: string }): ReactNode {
  const [value, set] = useFilter(name);
  return (
    <Input
      label={label}
      type="datetime-local"
      max="9999-12-31T23:59"
      value={toLocalInput(value)}
      onChange={(event) => set(fromLocalInput(event.target.value))}
    />
  );
}

export function TimeFilters(): ReactNode {
  return (
    <div className="period">
      <TimeFilter name="since" label="From" />
      <TimeFilter name="until" label="Until" />
    </div>
  );
}

interface ChoiceFilterProps {
  name: string;
  label: string;
  /** The value "" is the choice that the URL leaves out. */
  options: Record<string, string>;
}

export function ChoiceFilter({ name, ...props }: ChoiceFilterProps): ReactNode {
  const [value, set] = useFilter(name);
  return <Segments value={value} onChange={set} {...props} />;
}

export function NoMatch({ what }: { what: string }): ReactNode {
  const [, setParams] = useSearchParams();
  const clear = (
    <button type="button" onClick={() => setParams({})}>
      Clear filters
    </button>
  );
  return (
    <Empty title={`No ${what} match`} action={clear}>
      Check the spelling, or widen the search.
    </Empty>
  );
}

export function Pager({ next }: { next: string | null }): ReactNode {
  const [cursor, setCursor] = useFilter("cursor");
  if (!cursor && !next) return null;
  return (
    <div className="row pager">
      <button type="button" disabled={!cursor} onClick={() => setCursor(undefined)}>
        Newest
      </button>
      <button type="button" disabled={!next} onClick={() => setCursor(next ?? undefined)}>
        Older
      </button>
    </div>
  );
}
