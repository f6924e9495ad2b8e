import { MutationCache, QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { type ReactNode, type SubmitEvent, useState } from "react";
import { ApiError } from "../api/client.ts";
import { useRead } from "../api/hooks.ts";
import type { Caller } from "../api/types.ts";
import logo from "../icon.svg";
import { Input, textOf } from "../ui/fields.tsx";
import { Loaded } from "../ui/states.tsx";
import { Notice } from "../ui/surfaces.tsx";
import { setToken, useToken } from "./token.ts";
import { CallerContext } from "./viewer.ts";

function Door({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="gate">
      <title>{`${title} · Hookwright`}</title>
      <div className="card stack">
        <img src={logo} alt="" width={32} height={32} />
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

function SignIn({ refusal }: { refusal?: string }): ReactNode {
  function onSubmit(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    setToken(textOf(new FormData(event.currentTarget), "token")?.replace(/^Bearer\s+/i, ""));
  }
  const hint = (
    <>
      On your own machine, <code>npx hookwright key</code> prints it. It is kept in this tab only.
    </>
  );
  return (
    <Door title="Sign in to Hookwright">
      {refusal && (
        <Notice tone="bad" role="alert" title="That key or link is not valid">
          <p>{refusal}</p>
        </Notice>
      )}
      <form className="stack" onSubmit={onSubmit}>
        <Input label="API key" name="token" type="password" required autoFocus hint={hint} />
        <button type="submit" className="primary">
          Sign in
        </button>
      </form>
    </Door>
  );
}

function Expired({ returnUrl }: { returnUrl: string | null | undefined }): ReactNode {
  return (
    <Door title="This link has expired">
      <p className="muted">Your webhooks are not affected. To go on, get a new link from where you got this one.</p>
      {returnUrl && (
        <a className="button primary" href={returnUrl} target="_top">
          Back to {new URL(returnUrl).host}
        </a>
      )}
      <button type="button" className="quiet" onClick={() => setToken(undefined)}>
        Sign in with a key
      </button>
    </Door>
  );
}

function Identified({ children }: { children: ReactNode }): ReactNode {
  const query = useRead<Caller>("/me", {}, { every: false });
  const caller = query.data;
  if (!caller) {
    return (
      <main className="gate">
        <Loaded query={query}>{() => null}</Loaded>
      </main>
    );
  }
  if (caller.kind === "token" && caller.scope !== "manage") {
    return <SignIn refusal={`It has the scope "${caller.scope}". The portal needs a token with the scope "manage".`} />;
  }
  return <CallerContext value={caller}>{children}</CallerContext>;
}

function Session({ children }: { children: ReactNode }): ReactNode {
  const [refusal, setRefusal] = useState<ApiError>();
  const [client] = useState(() => {
    function onError(error: Error): void {
      if (error instanceof ApiError && error.status === 401) setRefusal(error);
    }
    return new QueryClient({
      queryCache: new QueryCache({ onError }),
      mutationCache: new MutationCache({ onError }),
      // Live reads come round again by themselves. The server may be on this machine, so being offline stops nothing.
      defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
    });
  });
  if (refusal?.problem.code === "token_expired") return <Expired returnUrl={refusal.problem.return_url} />;
  if (refusal)
    return <SignIn refusal="Check that all of it was copied. A link also stops working when it is revoked." />;
  return (
    <QueryClientProvider client={client}>
      <Identified>{children}</Identified>
    </QueryClientProvider>
  );
}

/** Each token gets a cache of its own, so nothing read with one is shown under another. */
export function Gate({ children }: { children: ReactNode }): ReactNode {
  const token = useToken();
  return token ? <Session key={token}>{children}</Session> : <SignIn />;
}
