import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { ANY_PORTS, devIsUp, ROOT, scratchFolder, startProgram, startReceiver } from "../support/index.ts";

async function run(cwd, program, ...args) {
  const command = startProgram(program, args, {}, cwd);
  expect(await command.exited, command.output()).toBe(0);
  return command.output();
}

async function packed() {
  const folder = scratchFolder();
  await run(ROOT, "npm", "pack", "--pack-destination", folder);
  return join(folder, readdirSync(folder)[0]);
}

// Were the types missing or `any`, the expected errors would not come, and tsc would fail on that.
const PROGRAM = `
import { publish } from "hookwright/outbox";
import { createReceiver } from "hookwright/receiver";

export function misuse() {
  // @ts-expect-error
  publish(1, 2);
  // @ts-expect-error
  createReceiver(1);
}
console.log(typeof publish, typeof createReceiver);
`;

test.for([
  ["npm pack", packed],
  ["a git URL", () => `git+${pathToFileURL(ROOT)}`],
])("installed from %s, it delivers an event and its libraries import", async ([, source], { onTestFinished }) => {
  const project = scratchFolder();
  writeFileSync(join(project, "package.json"), '{"type":"module"}');
  await run(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", await source());

  const dev = startProgram(join(project, "node_modules/.bin/hookwright"), ["dev"], ANY_PORTS, project);
  const receiver = await startReceiver();
  onTestFinished(() => receiver.stop().then(() => dev.kill()));
  const { api, url } = await devIsUp(dev, join(project, ".hookwright"));
  const { body: endpoint } = await api.post("/webhooks", { url: receiver.url });
  await run(project, "npx", "--no", "hookwright", "send", "payout.paid", '{"amount":4200}');
  const [request] = await receiver.received(1);
  expect(new Webhook(endpoint.secret).verify(request.body, request.headers)).toMatchObject({ data: { amount: 4200 } });

  const page = await (await fetch(url)).text();
  const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(page)[1], url));
  expect([script.status, script.headers.get("content-type")]).toEqual([200, expect.stringContaining("javascript")]);

  writeFileSync(join(project, "program.ts"), PROGRAM);
  await run(project, join(ROOT, "node_modules/.bin/tsc"), "--strict", "--module", "nodenext", "program.ts");
  expect(await run(project, process.execPath, "program.js")).toBe("function function\n");
});
