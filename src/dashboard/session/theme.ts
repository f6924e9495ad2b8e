import { recall, remember } from "./storage.ts";

const root = document.documentElement;

/** With no theme named, the page follows the system. A link's choice lasts for its tab, and a person's for good. */
export function applyTheme(fromLink: string | null): void {
  if (fromLink) remember("sessionStorage", "theme", fromLink);
  root.dataset.theme = fromLink ?? recall("sessionStorage", "theme") ?? recall("localStorage", "theme") ?? "";
}

export function switchTheme(): void {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = isDark ? "light" : "dark";
  remember("localStorage", "theme", theme);
  applyTheme(theme);
}
