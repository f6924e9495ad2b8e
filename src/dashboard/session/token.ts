import { useSyncExternalStore } from "react";
import { recall, remember } from "./storage.ts";
import { applyTheme } from "./theme.ts";

// Kept for the tab alone, so that a portal link in one tab does not replace the API key in another.
let token = recall("sessionStorage", "token");
const listeners = new Set<() => void>();

export const currentToken = (): string | undefined => token;

export function setToken(next: string | undefined): void {
  token = next;
  remember("sessionStorage", "token", next ?? "");
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useToken(): string | undefined {
  return useSyncExternalStore(subscribe, currentToken);
}

function takeFragment(): void {
  // An API key in base64 has plus signs, which a query would read as spaces.
  const fragment = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const given = fragment.get("token");
  applyTheme(fragment.get("theme"));
  if (given === null) return;
  history.replaceState(history.state, "", location.pathname + location.search);
  setToken(given.trim() || undefined);
}

/** "Open in new tab" starts with empty storage, so the new tab asks the one whose link was just pressed. */
function shareWithNewTabs(): void {
  const channel = new BroadcastChannel("hookwright");
  let pressed: string | undefined;
  addEventListener("pointerdown", ({ target }) => {
    pressed = (target as Element).closest("a")?.href;
  });
  const { href } = location;
  let asking = !token;
  channel.onmessage = ({ data }: MessageEvent<{ href: string; token?: string }>) => {
    if (data.token && asking && data.href === href) {
      asking = false;
      setToken(data.token);
    } else if (!data.token && token && data.href === pressed) {
      pressed = undefined;
      channel.postMessage({ href: data.href, token });
    }
  };
  if (asking) channel.postMessage({ href });
}

/** Takes the token out of the address before anything is drawn or fetched, and again if a new link is pasted. */
export function startSession(): void {
  takeFragment();
  addEventListener("hashchange", takeFragment);
  shareWithNewTabs();
}
