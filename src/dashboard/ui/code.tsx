import { memo, type ReactNode, useMemo, useState } from "react";
import { CopyButton } from "./copy.tsx";
import { formatSize } from "./format.ts";
import { Icon } from "./icon.tsx";
import { indent, tokenize } from "./json-text.ts";

/** Longer text is shown uncoloured, in parts of this many characters: one long line would freeze the page. */
const PART = 16_000;

function coloured(json: string): ReactNode {
  return tokenize(json).map(({ start, text }, index, tokens) => {
    // Where a long line may wrap. It adds no character.
    if (text === ",") return [text, <wbr key={start} />];
    if (/^[\s{}[\]:,]/.test(text)) return text;
    const kind = tokens[index + 1]?.text === ":" ? "key" : text.startsWith('"') ? "string" : "literal";
    return (
      <span key={start} className={`json-${kind}`}>
        {text}
      </span>
    );
  });
}

function inParts(text: string): ReactNode {
  // Each ends at a line break if it has one, and never inside a character.
  return [...text.matchAll(new RegExp(`.{1,${PART}}(?:\n|$)|.{1,${PART}}`, "gsu"))].map((part) => (
    <span key={part.index} className="part">
      {part[0]}
    </span>
  ));
}

function download(text: string, name: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function Verbatim({ children }: { children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <pre tabIndex={0}>{children}</pre>
  );
}

interface JsonProps {
  label: string;
  text: string;
  startIndented?: boolean;
  fileName?: string;
}

export const Json = memo(function Json({ label, text, startIndented = false, fileName }: JsonProps): ReactNode {
  const [indented, setIndented] = useState(startIndented);
  const shown = useMemo(() => (indented ? indent(text) : text), [indented, text]);
  return (
    <div className="code">
      <div className="row spread">
        <span className="muted small">
          {label} · {formatSize(new Blob([text]).size)}
        </span>
        <span className="row">
          <button type="button" className="quiet" onClick={() => setIndented(!indented)}>
            {indented ? "Show exact" : "Indent"}
          </button>
          {fileName && (
            <button
              type="button"
              className="quiet"
              aria-label={`Download ${fileName}`}
              title="Download"
              onClick={() => download(text, fileName)}
            >
              <Icon name="download" />
            </button>
          )}
          <CopyButton text={text} what={label.toLowerCase()} />
        </span>
      </div>
      <Verbatim>{shown.length > PART ? inParts(shown) : coloured(shown)}</Verbatim>
    </div>
  );
});
