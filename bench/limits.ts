// Sends input at ten times each limit to an API whose heap is capped.
import { createSite, HOOKWRIGHT, inLab, KEY, MACHINE, startServers } from "./support/lab.ts";
import { printTable, type Row, verdict } from "./support/report.ts";
import { watchMemory } from "./support/usage.ts";

const HEAP_MIB = 96;
const MIB = 1024 * 1024;
const HOOK = "http://127.0.0.1:9/";

const event = (data: string): string => `{"type":"a","data":${data}}`;
const stringOf = (bytes: number): string => `"${"x".repeat(bytes - 2)}"`;
const batch = (count: number, item: string): string => `{"events":[${Array(count).fill(item)}]}`;
const headers = (count: number): object => Object.fromEntries(Array.from({ length: count }, (_, i) => [`h${i}`, "x"]));

/** What is sent, where, its body, and the words that must name the limit. */
const CASES: [string, string, () => string, string][] = [
  ["`data` of 10 MiB", "/events", () => event(stringOf(10 * MIB)), "1 MiB"],
  ["the same in a batch", "/events/batch", () => batch(1, event(stringOf(10 * MIB))), "1 MiB"],
  ["10 MiB of empty objects", "/events/batch", () => batch(1, event(`[${"{},".repeat((10 * MIB) / 3)}1]`)), "1 MiB"],
  ["`data` 2,560 levels deep", "/events", () => event("[".repeat(2560) + "]".repeat(2560)), "256 levels"],
  ["15 MiB of opening brackets", "/events/batch", () => batch(1, event("[".repeat(15 * MIB))), "256 levels"],
  ["a batch of 10,000 events", "/events/batch", () => batch(10_000, event(stringOf(1024))), "1,000"],
  ["a batch of 160 MiB", "/events/batch", () => batch(160, event(stringOf(MIB))), "16 MiB"],
  ["a URL of 20,480 characters", "/webhooks", () => JSON.stringify({ url: HOOK.padEnd(20_480, "x") }), "2,048"],
  ["200 custom headers", "/webhooks", () => JSON.stringify({ url: HOOK, headers: headers(200) }), "20 custom"],
];

await inLab(async (lab) => {
  const site = await createSite(await startServers(lab), {});
  const service = await lab.service([`--max-old-space-size=${HEAP_MIB}`, HOOKWRIGHT, "serve", "--role", "api"], site);
  const rows: Row[] = [];

  async function measure(input: string, path: string, body: Blob | ReadableStream, words: string): Promise<void> {
    const peak = watchMemory(service.pid);
    const start = performance.now();
    const response = await fetch(`http://127.0.0.1:${service.port}/api/v1${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${KEY}` },
      body,
      duplex: "half",
    });
    const named = (await response.text()).includes(words);
    const ms = performance.now() - start;
    rows.push({
      Input: input,
      Status: response.status,
      ms,
      "Resident MiB": peak(),
      "Refused by name within 1 s": verdict(!response.ok && named && ms < 1000),
    });
  }

  for (const [input, path, body, words] of CASES) await measure(input, path, new Blob([body()]), words);
  const unannounced = new Blob([batch(160, event(stringOf(MIB)))]).stream();
  await measure("160 MiB with no Content-Length", "/events/batch", unannounced, "16 MiB");
  for (let count = 0; count < 1000; count++) await service.api.post("/webhooks", { url: HOOK });
  await measure("a tenant's 1,001st endpoint", "/webhooks", new Blob([JSON.stringify({ url: HOOK })]), "1,000");
  printTable(`Limits, with a heap of ${HEAP_MIB} MiB (${MACHINE})`, rows);
});
