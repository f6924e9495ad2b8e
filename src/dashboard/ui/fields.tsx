import { type ComponentProps, type ReactNode, useId } from "react";

interface FieldProps {
  label: string;
  hint?: ReactNode;
}

function Labelled({ label, hint, children }: FieldProps & { children(link: object): ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <p id={`${id}-hint`} className="muted small">
          {hint}
        </p>
      )}
    </div>
  );
}

const VERBATIM = { autoComplete: "off", autoCapitalize: "off", spellCheck: false };

export function Input({ label, hint, ...props }: FieldProps & ComponentProps<"input">): ReactNode {
  return <Labelled {...{ label, hint }}>{(link) => <input {...link} {...VERBATIM} {...props} />}</Labelled>;
}

export function TextArea({ label, hint, ...props }: FieldProps & ComponentProps<"textarea">): ReactNode {
  return <Labelled {...{ label, hint }}>{(link) => <textarea {...link} {...VERBATIM} {...props} />}</Labelled>;
}

export function Select({ label, hint, ...props }: FieldProps & ComponentProps<"select">): ReactNode {
  return <Labelled {...{ label, hint }}>{(link) => <select {...link} {...props} />}</Labelled>;
}

export function Check({ children, ...props }: ComponentProps<"input">): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...props} />
      <span>{children}</span>
    </label>
  );
}

interface SegmentsProps {
  label: string;
  /** Each value, with its name. */
  options: Record<string, string>;
  value: string;
  onChange(value: string): void;
}

export function Segments({ label, options, value, onChange }: SegmentsProps): ReactNode {
  return (
    <fieldset className="segments" aria-label={label}>
      {Object.entries(options).map(([option, name]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}

/** A field's text without the spaces around it, or undefined if that leaves nothing. */
export function textOf(form: FormData, name: string): string | undefined {
  return String(form.get(name) ?? "").trim() || undefined;
}
