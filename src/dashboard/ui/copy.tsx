import { type ReactNode, useState } from "react";
import { Icon } from "./icon.tsx";

const CONFIRM_MS = 1500;

export function CopyButton({ text, what }: { text: string; what: string }): ReactNode {
  const [result, setResult] = useState<"Copied" | "Not allowed to copy">();
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setResult("Copied");
    } catch {
      // There is no clipboard over plain HTTP, or in a frame without `allow="clipboard-write"`.
      setResult("Not allowed to copy");
    }
    setTimeout(setResult, CONFIRM_MS, undefined);
  }
  return (
    <button type="button" className="quiet" aria-label={`Copy ${what}`} title={`Copy ${what}`} onClick={copy}>
      <Icon name={result === "Copied" ? "check" : "copy"} />
      <span role="status" className={result === "Not allowed to copy" ? undefined : "unseen"}>
        {result}
      </span>
    </button>
  );
}

export function Copyable({ text, what, children }: { text: string; what: string; children?: ReactNode }): ReactNode {
  return (
    <span className="copyable">
      <code>{children ?? text}</code>
      <CopyButton text={text} what={what} />
    </span>
  );
}
