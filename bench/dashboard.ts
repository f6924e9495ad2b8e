// How long each page of the dashboard takes to be ready with a small log and a large one, and with a 1 MiB payload.
import { Command } from "commander";
import type { Browser, Page } from "playwright-core";
import { launchChromium } from "../test/browser/chromium.ts";
import { ready } from "../test/browser/ready.ts";
import { amount } from "./support/flags.ts";
import {
  createSite,
  inLab,
  type Lab,
  MACHINE,
  type Servers,
  type Service,
  serve,
  startServers,
} from "./support/lab.ts";
import { median, printTable, progress, type Row, verdict } from "./support/report.ts";
import { seed } from "./support/seed.ts";
import { range, register } from "./support/traffic.ts";

const SMALL = 10_000;
/** A pause that people notice as a freeze. */
const LONGEST_TASK_MS = 500;

const flags = new Command()
  .option("--deliveries <count>", "the size of the large log", amount, 1_000_000)
  .option("--rounds <count>", "loads of each page", amount, 5)
  .parse()
  .opts<{ deliveries: number; rounds: number }>();

interface Installation {
  service: Service;
  /** Each page's name and sign-in link. */
  links: Record<string, string>;
}

const linkTo = ({ port }: Service, path: string, token: string): string =>
  `http://127.0.0.1:${port}${path}#token=${token}`;

async function install(lab: Lab, servers: Servers, deliveries: number): Promise<Installation> {
  const site = await createSite(servers, {});
  const service = await serve(lab, site, "api");
  const { api, key } = service;
  for (const n of range(20)) await register(service, { url: `http://127.0.0.1:9/${n}`, tenant: `tenant-${n % 10}` });
  await api.put("/event-types/invoice.paid", { description: "Paid.", schema: { type: "object" }, example: {} });
  progress(`Seeding ${deliveries} deliveries`);
  await seed(site.HOOKWRIGHT_DATABASE_URL, deliveries);
  const [{ id, event_id, endpoint_id, tenant }] = (await api.get("/deliveries?limit=1")).body.data;
  const { token } = (await api.post("/tokens", { tenant })).body;
  const asOperator = (path: string): string => linkTo(service, path, key);
  const asCustomer = (path: string): string => linkTo(service, path, token);
  const links = {
    Overview: asOperator("/overview"),
    "Overview, 30 days": asOperator("/overview?range=30d"),
    Endpoints: asOperator("/endpoints"),
    "An endpoint": asOperator(`/endpoints/${endpoint_id}`),
    "An endpoint, exhausted only": asOperator(`/endpoints/${endpoint_id}?status=exhausted`),
    Deliveries: asOperator("/deliveries"),
    "Deliveries, pending only": asOperator("/deliveries?status=pending"),
    "Deliveries of a type never used": asOperator("/deliveries?type=never.used"),
    "A delivery": asOperator(`/deliveries/${id}`),
    Events: asOperator("/events"),
    "Events of one tenant and type": asOperator(`/events?tenant=${tenant}&type=payout.failed`),
    "An event": asOperator(`/events/${event_id}`),
    Catalog: asOperator("/catalog"),
    "Portal: overview": asCustomer("/overview"),
    "Portal: deliveries": asCustomer("/deliveries"),
    "Portal: exhausted deliveries": asCustomer("/deliveries?status=exhausted"),
  };
  return { service, links };
}

async function load(page: Page, link: string): Promise<{ ready: number; request: number }> {
  // Otherwise a link to the page that is open would only change its fragment.
  await page.goto("about:blank");
  await page.goto(link, { waitUntil: "commit" });
  const time = await ready(page);
  if (await page.getByText(/could not be loaded|^Check the filters|^No such|^Sign in/).count())
    throw new Error(`${link} shows an error`);
  const request = await page.evaluate<number>(
    'Math.max(...performance.getEntriesByType("resource").filter((r) => r.initiatorType === "fetch").map((r) => r.duration))',
  );
  return { ready: time, request };
}

async function comparePages(browser: Browser, small: Installation, large: Installation): Promise<Row[]> {
  const page = await browser.newPage();
  const rows: Row[] = [];
  for (const [name, link] of Object.entries(small.links)) {
    const loads = [];
    // In turn, so that a change in the machine's load falls on both.
    for (const _ of range(flags.rounds))
      loads.push({ small: await load(page, link), large: await load(page, large.links[name] as string) });
    const [before, after] = [
      median(loads.map(({ small }) => small.ready)),
      median(loads.map(({ large }) => large.ready)),
    ];
    rows.push({
      Page: name,
      "Small log, ms": before,
      "Large log, ms": after,
      Ratio: after / before,
      "Slowest request on the large log, ms": median(loads.map(({ large }) => large.request)),
      "At most twice": verdict(after <= 2 * before),
    });
  }
  await page.close();
  return rows;
}

const PAYLOADS = {
  "One string": JSON.stringify("x".repeat(2 ** 20 - 2)),
  "Small objects": JSON.stringify(range(45_000).map((n) => ({ n, ok: true }))),
  "Single digits": JSON.stringify(range(2 ** 19 - 1).map((n) => n % 10)),
};

async function measurePayloads(browser: Browser, service: Service): Promise<Row[]> {
  const page = await browser.newPage();
  await page.addInitScript(`window.longest = 0;
    new PerformanceObserver((list) => { for (const task of list.getEntries()) longest = Math.max(longest, task.duration); })
      .observe({ type: "longtask" });`);
  const longestTask = (): Promise<number> =>
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestIdleCallback(() => resolve(longest))))");
  const rows: Row[] = [];
  for (const [name, data] of Object.entries(PAYLOADS)) {
    const { id } = (await service.api.post("/events", `{"tenant":"tenant-0","type":"large","data":${data}}`)).body;
    const [delivery] = (await service.api.get(`/deliveries?event_id=${id}`)).body.data;
    const { ready: time } = await load(page, linkTo(service, `/deliveries/${delivery.id}`, service.key));
    const opening = await longestTask();
    await page.getByRole("button", { name: "Indent" }).click();
    const longest = await longestTask();
    rows.push({
      Payload: name,
      "Ready, ms": time,
      "Longest task, ms": opening || "under 50",
      "With indenting, ms": longest || "under 50",
      [`Under ${LONGEST_TASK_MS} ms`]: verdict(longest < LONGEST_TASK_MS),
    });
  }
  return rows;
}

await inLab(async (lab) => {
  const servers = await startServers(lab);
  const [small, large] = [await install(lab, servers, SMALL), await install(lab, servers, flags.deliveries)];
  const browser = await launchChromium();
  lab.own({ stop: () => browser.close() });
  console.log(`${MACHINE}, Chromium ${browser.version()}`);
  printTable(
    `Until a page is ready, with ${SMALL} and ${flags.deliveries} deliveries (median of ${flags.rounds})`,
    await comparePages(browser, small, large),
  );
  printTable("A delivery's page with 1 MiB of data", await measurePayloads(browser, large.service));
});
