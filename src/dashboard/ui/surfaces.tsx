import type { ReactNode } from "react";
import { Link } from "react-router";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "good" | "warn" | "bad" | "plain" | "accent";

interface PageProps {
  title: string;
  about?: ReactNode;
  back?: { to: string; label: string };
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, about, back, actions, children }: PageProps): ReactNode {
  return (
    <div className="stack">
      <title>{`${title} · Hookwright`}</title>
      <div className="page-head">
        <div>
          {back && (
            <Link className="back" to={back.to}>
              <Icon name="back" />
              {back.label}
            </Link>
          )}
          <h1 title={title}>{title}</h1>
          {about && <div className="row muted">{about}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

interface CardProps {
  title: string;
  actions?: ReactNode;
  /** For a table, which runs from edge to edge. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, actions, flush, children }: CardProps): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <header className="row spread">
        <h2>{title}</h2>
        {actions}
      </header>
      {flush ? children : <div className="card-body stack">{children}</div>}
    </section>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return (
    <span className="badge" data-tone={tone}>
      <i className="dot" />
      {children}
    </span>
  );
}

const NOTICE_ICONS: Record<Tone, IconName> = {
  good: "check",
  warn: "alert",
  bad: "alert",
  plain: "info",
  accent: "info",
};

interface NoticeProps {
  tone: Tone;
  title: string;
  role?: "alert" | "status";
  children?: ReactNode;
}

export function Notice({ tone, title, role, children }: NoticeProps): ReactNode {
  return (
    <div className="notice" data-tone={tone} role={role}>
      <Icon name={NOTICE_ICONS[tone]} />
      <div>
        <strong>{title}</strong>
        {children}
      </div>
    </div>
  );
}

/** Named values. One that is absent is left out, with its name. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(of).flatMap(([name, value]) =>
        value ? [<dt key={name}>{name}</dt>, <dd key={`${name} value`}>{value}</dd>] : [],
      )}
    </dl>
  );
}
