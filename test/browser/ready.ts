import type { Page } from "playwright-core";

/** Waits until the page has its heading and no part of it is still loading. Gives the time since navigation began. */
export function ready(page: Page): Promise<number> {
  return page.evaluate<number>(`new Promise((resolve) => {
    const check = () => {
      if (document.querySelector("h1") && !document.querySelector("[aria-busy=true]")) resolve(performance.now());
    };
    new MutationObserver(check).observe(document, { subtree: true, childList: true });
    check();
  })`);
}
