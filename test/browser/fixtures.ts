import type { Browser, Locator, Page } from "playwright-core";
import { afterAll, test as base, beforeAll, expect, vi } from "vitest";
import type { Env } from "../support/command.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { launchChromium } from "./chromium.ts";

/** One stack and one browser for the calling file, ready by the time its tests run. */
export function useDashboard(env: () => Env) {
  // A file's pages all run at once, so on a loaded machine each test takes as long as the file.
  vi.setConfig({ testTimeout: 180_000 });
  let stack: Stack;
  let browser: Browser;
  beforeAll(async () => {
    [stack, browser] = await Promise.all([startStack(env()), launchChromium()]);
  });
  afterAll(() => Promise.all([stack?.stop(), browser?.close()]));

  return base.extend<{ stack: Stack; page: Page; tenant: string }>({
    stack: ({ task: _ }, use) => use(stack),
    tenant: ({ task }, use) => use(`tenant${task.id}`),
    /** Fails its test if the page throws, breaks the Content-Security-Policy or asks another host for anything. */
    async page({ task: _ }, use) {
      const context = await browser.newContext();
      context.setDefaultTimeout(90_000);
      const faults: string[] = [];
      context.on("weberror", (error) => faults.push(error.error().message));
      context.on(
        "console",
        (line) =>
          /Content.Security.Policy|Trusted/i.test(line.text()) &&
          !/frame-ancestors/.test(line.text()) &&
          faults.push(line.text()),
      );
      context.on("request", (request) => new URL(request.url()).hostname !== "127.0.0.1" && faults.push(request.url()));
      await use(await context.newPage());
      await context.close();
      expect(faults).toEqual([]);
    },
  });
}

export function press(within: Page | Locator, name: string): Promise<void> {
  return within.getByRole("button", { name, exact: true }).click();
}

/** Waits until the text is on the page. */
export function sees(within: Page | Locator, text: string | RegExp): Promise<void> {
  return within.getByText(text).first().waitFor();
}
