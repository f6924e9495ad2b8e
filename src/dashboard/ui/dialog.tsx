import { type ReactNode, type SubmitEvent, useEffect, useId, useRef, useState } from "react";
import { useAction } from "../api/hooks.ts";
import { Icon } from "./icon.tsx";
import { Refusal } from "./states.tsx";

interface DialogProps {
  title: string;
  onClose(): void;
  children: ReactNode;
}

export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, select, textarea")?.focus();
    return () => opener?.focus();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <div className="stack">
        <div className="row spread">
          <h2 id={id}>{title}</h2>
          <button type="button" className="quiet" aria-label="Close" onClick={onClose}>
            <Icon name="close" />
          </button>
        </div>
        {children}
      </div>
    </dialog>
  );
}

interface FormDialogProps<T> extends DialogProps {
  submit: string;
  destructive?: boolean;
  action(form: FormData): Promise<T>;
  /** Closes the dialog, unless given. */
  onDone?(result: T): void;
}

/** Stays open, with what was typed, when the API refuses it. */
export function FormDialog<T>(props: FormDialogProps<T>): ReactNode {
  const { title, submit, destructive, action, onClose, onDone = onClose, children } = props;
  const { mutate, isPending, error } = useAction(action, onDone);
  function onSubmit(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    if (!isPending) mutate(new FormData(event.currentTarget));
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <form className="stack" onSubmit={onSubmit}>
        {children}
        <Refusal error={error} />
        <div className="row dialog-actions">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" className={destructive ? "destructive" : "primary"} aria-disabled={isPending}>
            {submit}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

interface OpenerProps {
  label: ReactNode;
  className?: string;
  disabled?: boolean;
  children(close: () => void): ReactNode;
}

/** A button and the dialog that it opens. */
export function Opener({ label, children, ...props }: OpenerProps): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" aria-haspopup="dialog" onClick={() => setOpen(true)} {...props}>
        {label}
      </button>
      {open && children(() => setOpen(false))}
    </>
  );
}
