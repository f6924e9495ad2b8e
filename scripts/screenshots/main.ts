// Runs the demo and photographs it.
//   (no flags)     the pictures in docs/images
//   --all FOLDER   also every page, at both widths and in both themes, to look through after a change
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { launchChromium } from "../../test/browser/chromium.ts";
import { ready } from "../../test/browser/ready.ts";
import { type Api, createApi } from "../../test/support/api.ts";
import { ROOT, startHookwright } from "../../test/support/command.ts";
import { until } from "../../test/support/until.ts";

const { values: flags } = parseArgs({ options: { all: { type: "string" } } });
const IMAGES = join(ROOT, "docs/images");
const WIDTHS = { wide: 1280, phone: 390 };

interface Demo {
  api: Api;
  browser: Browser;
  link(path: string): string;
}

async function open(browser: Browser, link: string, options: BrowserContextOptions): Promise<Page> {
  const page = await browser.newPage({ locale: "en-GB", timezoneId: "UTC", ...options });
  await page.goto(link);
  await ready(page);
  return page;
}

/** A delivery whose third attempt has failed, so that its next is some twenty seconds away. */
async function betweenRetries(api: Api): Promise<string> {
  const pending: { id: string; attempts: unknown[] }[] = (
    await api.get("/deliveries?status=pending&tenant=globex&limit=250")
  ).body.data;
  return pending.find(({ attempts }) => attempts.length === 3)?.id ?? "";
}

async function temporalPicture({ browser, link }: Demo, deliveryId: string): Promise<void> {
  const page = await open(browser, link(`/deliveries/${deliveryId}`), {
    viewport: { width: 1760, height: 820 },
    deviceScaleFactor: 1.25,
  });
  await page.goto((await page.getByRole("link", { name: "Open in Temporal" }).getAttribute("href")) as string);
  await page
    .getByText(/Attempt 3/)
    .first()
    .waitFor();
  await page.screenshot({ path: join(IMAGES, "temporal-ui.png"), animations: "disabled" });
  await page.close();
}

/** Saves what a link shows, after pressing `buttons`, in each width and theme. */
async function everyLook({ browser }: Demo, name: string, link: string, ...buttons: string[]): Promise<void> {
  if (!flags.all) return;
  const page = await open(browser, link, {});
  for (const button of buttons) await page.getByRole("button", { name: button, exact: true }).click();
  await ready(page);
  for (const [size, width] of Object.entries(WIDTHS)) {
    await page.setViewportSize({ width, height: 800 });
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(flags.all, `${name}-${size}-${colorScheme}.png`), fullPage: true });
    }
  }
  await page.close();
}

async function dashboardPicture({ api, browser, link }: Demo): Promise<string> {
  const { id } = await until(async () => (await api.get("/webhooks?status=disabled")).body.data[0], 120_000);
  const page = await open(browser, link(`/endpoints/${id}`), {
    viewport: { width: 1280, height: 1040 },
    deviceScaleFactor: 1.5,
  });
  await page.screenshot({ path: join(IMAGES, "dashboard.png") });
  await page.close();
  return id;
}

async function everyPage(demo: Demo, disabledId: string): Promise<void> {
  const { api, link } = demo;
  const [delivery] = (await api.get(`/deliveries?endpoint_id=${disabledId}&limit=8`)).body.data.slice(-1);
  const [flapping] = (await api.get("/webhooks?search=flapping")).body.data;
  const links = {
    "disabled-endpoint": link(`/endpoints/${disabledId}`),
    endpoint: link(`/endpoints/${flapping.id}`),
    overview: link("/overview?range=15m"),
    endpoints: link("/endpoints"),
    deliveries: link("/deliveries"),
    delivery: link(`/deliveries/${delivery.id}`),
    events: link("/events"),
    event: link(`/events/${delivery.event_id}`),
    catalog: link("/catalog"),
    portal: (await api.post("/tokens", { tenant: delivery.tenant })).body.portal_url,
    "sign-in": new URL(link("/")).origin,
  };
  for (const [name, url] of Object.entries(links)) await everyLook(demo, name, url);
  await everyLook(demo, "add-endpoint", links.endpoints, "Add endpoint", "Only some");
  await everyLook(demo, "publish", links.catalog, "Publish event");
  await everyLook(demo, "failed-test", links["disabled-endpoint"], "Send test");
  await api.patch(`/webhooks/${disabledId}`, {
    url: delivery.endpoint_url.replace("dead", "healthy"),
    status: "enabled",
  });
  await everyLook(demo, "replay", links["disabled-endpoint"], "Replay");
  await api.post(`/webhooks/${disabledId}/replay`, {});
  await everyLook(demo, "replaying", links["disabled-endpoint"]);
}

const browser = await launchChromium();
const command = startHookwright(["dev", "--demo"], { HOOKWRIGHT_PORT: "0", HOOKWRIGHT_GRPC_PORT: "0" });
try {
  await command.until(() => command.output().includes("The demo is running"));
  const [, url = "", key = ""] = /Dashboard +(\S+)\/overview\S*#token=(\S+)/.exec(command.output()) ?? [];
  const demo = { api: createApi(url, key), browser, link: (path: string): string => `${url}${path}#token=${key}` };
  const retrying = await until(() => betweenRetries(demo.api));
  await temporalPicture(demo, retrying);
  await everyLook(demo, "retrying-delivery", demo.link(`/deliveries/${retrying}`));
  const disabledId = await dashboardPicture(demo);
  if (flags.all) await everyPage(demo, disabledId);
} finally {
  await Promise.all([browser.close(), command.kill()]);
}
