import { expect, test } from "vitest";
import {
  ANY_PORTS,
  commandsUnder,
  devIsUp,
  ROOT,
  scratchFolder,
  startProgram,
  startReceiver,
} from "../support/index.ts";

test("the README's first commands take a new user to a delivered event", async ({ onTestFinished }) => {
  const [start, listen, send, curl] = commandsUnder("README.md", "Try it");
  const dataDir = scratchFolder();
  function type(commands) {
    const shell = startProgram("bash", ["-ec", commands], { ...ANY_PORTS, HOOKWRIGHT_DATA_DIR: dataDir }, ROOT);
    onTestFinished(() => shell.kill("SIGINT"));
    return shell;
  }

  const dev = type(start);
  const { api, url } = await devIsUp(dev, dataDir);
  for (const next of [listen, send]) expect(dev.output()).toContain(next);

  const listener = type(listen);
  await listener.until(async () => (await api.get("/webhooks")).body.data.length === 1);
  expect(await type(send).exited).toBe(0);
  await listener.until(() => /"amount": ?4200/.test(listener.output()));

  // Only the two ports differ from the page, because a test may not count on having them.
  const receiver = await startReceiver();
  onTestFinished(receiver.stop);
  const overHttp = type(curl.replaceAll("http://127.0.0.1:8420", url).replace("http://127.0.0.1:3000", receiver.url));
  expect(await overHttp.exited).toBe(0);
  const [request] = await receiver.received(1);
  expect(JSON.parse(request.body)).toMatchObject({ type: "payout.paid", data: { amount: 9900 } });
});
