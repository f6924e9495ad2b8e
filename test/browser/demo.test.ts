import { readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { createApi } from "../support/api.ts";
import { ANY_PORTS, scratchFolder } from "../support/dev.ts";
import { startHookwright, until } from "../support/index.ts";

test("the demo delivers, retries and disables, and leaves nothing behind", async () => {
  const [home, temporary] = [scratchFolder(), scratchFolder()];
  const env = { ...ANY_PORTS, TMPDIR: temporary, HOOKWRIGHT_DISABLE_WINDOW: "12s" };
  const demo = startHookwright(["dev", "--demo"], env, home);
  onTestFinished(() => void demo.kill());
  await demo.until(() => demo.output().includes("The demo is running"));
  const [, url, key] = /Dashboard +(\S+)\/overview\S*#token=(\S+)/.exec(demo.output()) ?? [];
  const api = createApi(url, key);

  const dead = await until(async () => (await api.get("/webhooks?status=disabled&search=dead")).body.data[0]);
  expect(dead.disabled_reason).toBe("failure_rate");
  const deliveries = (await api.get("/deliveries?limit=250")).body.data;
  expect(deliveries.some(({ status }) => status === "succeeded")).toBe(true);
  expect(deliveries.some(({ attempts }) => attempts.length > 1)).toBe(true);

  expect(await demo.kill("SIGINT")).toBe(0);
  expect([...readdirSync(home), ...readdirSync(temporary).filter((name) => name.startsWith("hookwright"))]).toEqual([]);
});
