import { get } from "node:http";
import axe from "axe-core";
import type { Page } from "playwright-core";
import { afterAll } from "vitest";
import { type Stack, startReceiver, until } from "../support/index.ts";
import { press, sees, useDashboard } from "./fixtures.ts";
import { ready } from "./ready.ts";

const MARKUP = '<img src=x onerror="alert(1)"><b id=injected>bold</b>';

/** Answers a webhook with markup, and a browser with a page that frames the URL in its query. */
const startSite = () =>
  startReceiver(({ path }, response) => {
    const framed = new URL(path, "http://site").searchParams.get("frame");
    response
      .writeHead(framed ? 200 : 500, { "content-type": "text/html" })
      .end(framed ? `<iframe src="${framed}"></iframe>` : MARKUP);
  });
const [listed, unlisted] = await Promise.all([startSite(), startSite()]);
afterAll(() => Promise.all([listed.stop(), unlisted.stop()]));

const test = useDashboard(() => ({ HOOKWRIGHT_RETRY_SCHEDULE: "1h,2h", HOOKWRIGHT_FRAME_ANCESTORS: listed.url }));

/** A failing endpoint and a disabled one, with markup wherever users' text goes. */
async function populate({ api }: Stack, tenant: string) {
  const type = `${tenant}.made`;
  await api.put(`/event-types/${type}`, {
    description: MARKUP,
    schema: { title: MARKUP },
    example: { a: MARKUP, b: 1 },
  });
  const fields = { tenant, url: `${listed.url}/${tenant}/${MARKUP}`, description: MARKUP };
  const [endpoint, disabled] = [(await api.post("/webhooks", fields)).body, (await api.post("/webhooks", fields)).body];
  await api.patch(`/webhooks/${disabled.id}`, { status: "disabled" });
  const event = (await api.post("/events", { tenant, type, data: MARKUP, idempotency_key: MARKUP })).body;
  const delivery = await until(async () =>
    (await api.get(`/deliveries?event_id=${event.id}`)).body.data.find(({ attempts }) => attempts.length > 0),
  );
  await until(async () => (await api.get(`/stats?tenant=${tenant}`)).body.totals.attempts);
  const owned = [
    `/endpoints/${endpoint.id}`,
    `/endpoints/${disabled.id}`,
    `/deliveries/${delivery.id}`,
    `/events/${event.id}`,
  ];
  return {
    endpoint,
    owned,
    pages: ["/overview", "/endpoints", "/deliveries", "/events", `/catalog?type=${type}`, ...owned],
  };
}

async function visit(page: Page, path: string) {
  await page.goto(new URL(path, page.url()).href);
  await ready(page);
}

async function openPortal(page: Page, { api }: Stack, fields: object) {
  const token = (await api.post("/tokens", fields)).body;
  await page.goto(token.portal_url);
  await ready(page);
  return token;
}

test.concurrent("markup in a payload, response, description or URL shows as text", async ({
  stack,
  page,
  tenant,
  expect,
}) => {
  const { pages, endpoint } = await populate(stack, tenant);
  await openPortal(page, stack, { tenant });
  expect(await page.getByRole("link", { name: endpoint.url, exact: true }).count()).toBe(2);
  for (const path of pages) {
    await visit(page, path);
    expect(await page.locator("#injected, main img").count(), path).toBe(0);
    if (path !== "/events") expect(await page.locator("main").innerText(), path).toContain(MARKUP);
  }
});

test.concurrent("a portal shows nothing of another tenant, even in a tab that had the API key", async ({
  stack,
  page,
  tenant,
  expect,
}) => {
  const other = `other${tenant}`;
  const { owned } = await populate(stack, other);
  await page.goto(`${stack.url}/endpoints#token=${stack.key}`);
  await sees(page, other);
  const { token } = (await stack.api.post("/tokens", { tenant })).body;
  await page.goto(`${stack.url}/endpoints#token=${token}`);
  await sees(page, "No endpoints yet");
  expect(page.url()).toBe(`${stack.url}/endpoints`);
  expect(await page.getByRole("button", { name: "Portal link" }).count()).toBe(0);

  const empty = { "/overview": "Nothing was sent", "/deliveries": "No deliveries yet", "/events": "No events yet" };
  for (const [path, text] of [...Object.entries(empty), ...owned.map((path) => [path, "No such"])]) {
    await visit(page, path);
    expect(await page.locator("main").innerText(), path).toContain(text);
  }
  for (const path of ["/overview", "/endpoints", "/deliveries", "/events"]) {
    await visit(page, `${path}?tenant=${other}`);
    expect(await page.locator("main").innerText(), path).not.toMatch(/127\.0\.0\.1|\.made|1 attempt/);
  }
});

test.concurrent("a link that expires says so, and leads back to its return URL", async ({
  stack,
  page,
  tenant,
  expect,
}) => {
  const return_url = `${listed.url}/account?tab=webhooks`;
  const { portal_url } = (await stack.api.post("/tokens", { tenant, return_url, expires_in_seconds: 1 })).body;
  await page.goto(portal_url);
  await sees(page, "This link has expired");
  await page.reload();
  expect(await page.getByRole("link", { name: /^Back to/ }).getAttribute("href")).toBe(return_url);
});

test.concurrent("an operator makes a portal link, which only listed origins may frame", async ({
  stack,
  page,
  tenant,
  expect,
}) => {
  await page.goto(`${stack.url}/events?tenant=${tenant}#token=${stack.key}`);
  await press(page, "Portal link");
  await press(page, "Make link");
  const link = await page.getByText(/#token=/).innerText();

  await page.goto(`${listed.url}/?frame=${encodeURIComponent(link)}`);
  await page.frameLocator("iframe").getByText("No endpoints yet").waitFor();
  const refused = page.waitForEvent("requestfailed");
  await page.goto(`${unlisted.url}/?frame=${encodeURIComponent(link)}`);
  expect((await refused).failure()?.errorText).toBe("net::ERR_BLOCKED_BY_RESPONSE");
});

test.concurrent("pages are revalidated, assets are cached for good, and unknown paths are not pages", async ({
  stack,
  expect,
}) => {
  const response = await fetch(`${stack.url}/deliveries/dlv_1`);
  expect(response.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(response.headers.get("cache-control")).toBe("no-cache");
  const [script] = /assets\/\S+\.js/.exec(await response.text()) ?? [];
  expect((await fetch(`${stack.url}/${script}`)).headers.get("cache-control")).toContain("immutable");
  for (const path of ["/api/v1/endpoints", "/assets/missing.js"])
    expect((await fetch(stack.url + path)).status).toBe(404);
});

test.concurrent("a deep link works behind a proxy that serves it under a path", async ({
  stack,
  page,
  tenant,
  expect,
  onTestFinished,
}) => {
  const proxy = await startReceiver(({ path, headers }, response) => {
    if (!path.startsWith("/hooks/")) return 404;
    get(stack.url + path.replace("/hooks", ""), { headers }, (answer) =>
      answer.pipe(response.writeHead(Number(answer.statusCode), answer.headers)),
    );
  });
  onTestFinished(proxy.stop);
  const { id } = (await stack.api.post("/webhooks", { tenant, url: listed.url })).body;
  await page.goto(`${proxy.url}/hooks/endpoints/${id}/#token=${stack.key}`);
  await page.getByRole("link", { name: tenant }).click();
  await sees(page, "The URLs that events are sent to");
  expect(page.url()).toBe(`${proxy.url}/hooks/endpoints?tenant=${tenant}`);
});

async function seriousViolations(page: Page) {
  await page.evaluate(axe.source);
  const found = [];
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>('axe.run({ resultTypes: ["violations"] })');
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    found.push(
      ...serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${page.url()} ${colorScheme} ${id} ${html}`)),
    );
  }
  return found;
}

test.concurrent("axe finds no serious violation on any page in either theme, and none overflows a phone", async ({
  stack,
  page,
  tenant,
  expect,
}) => {
  const { pages } = await populate(stack, tenant);
  await page.goto(stack.url);
  await ready(page);
  const found = await seriousViolations(page);
  await page.goto(`${stack.url}/#token=${stack.key}`);
  await sees(page, "Needs attention");
  for (const path of pages) {
    await page.setViewportSize({ width: 1280, height: 800 });
    await visit(page, path);
    found.push(...(await seriousViolations(page)));
    await page.setViewportSize({ width: 360, height: 800 });
    expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBe(360);
  }
  await visit(page, "/endpoints");
  await press(page, "Add endpoint");
  await press(page, "Only some");
  await page.getByText("Headers, limits and retries").click();
  await press(page, "Add header");
  found.push(...(await seriousViolations(page)));
  await openPortal(page, stack, { tenant, return_url: listed.url, expires_in_seconds: 1 });
  await sees(page, "This link has expired");
  found.push(...(await seriousViolations(page)));
  expect(found).toEqual([]);
});
