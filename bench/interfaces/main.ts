import { program } from "commander";
import { amount, listOption } from "../support/flags.ts";
import { createHistory } from "../support/history.ts";
import { createSite, inLab, MACHINE, serve, startServers } from "../support/lab.ts";
import { startReceiver } from "../support/receiver.ts";
import { median, printTable, type Row } from "../support/report.ts";
import { range, timeMs, untilNonePending } from "../support/traffic.ts";
import { measureAccepts } from "./accepts.ts";
import { connectGrpc, connectOutbox, createCommandLine } from "./clients.ts";
import { listFeatures } from "./features.ts";

const flags = program
  .description("Compares the accept rates of HTTP, gRPC and the outbox, and times each feature through each interface")
  .addOption(listOption("--parts", ["accepts", "features"]))
  .option("--runs <n>", "timings of each, after one to warm up", amount, 3)
  .option("--seconds <n>", "the length of a timing of accepts", amount, 4)
  .option("--stored <n>", "deliveries in the log that the features work on", amount, 100_000)
  .parse()
  .opts<{ parts: string[]; runs: number; seconds: number; stored: number }>();

function measureFeatures(): Promise<Row[]> {
  return inLab(async (lab) => {
    // Batched, so that what a call publishes is soon out of the next call's way.
    const site = await createSite(await startServers(lab), { HOOKWRIGHT_DISPATCH: "batched" });
    const service = await serve(lab, site);
    const features = listFeatures({
      api: service.api,
      grpc: connectGrpc(lab, service),
      cli: createCommandLine(service),
      outbox: await connectOutbox(lab, site.HOOKWRIGHT_DATABASE_URL),
      history: await createHistory(lab, service, site, flags.stored),
      url: lab.own(await startReceiver(({ answer }) => answer(200))).url(0),
      folder: lab.folder,
    });
    const rows: Row[] = [];
    for (const { name, prepare, calls } of features) {
      const row: Row = { Feature: name };
      for (const [via, call] of Object.entries(calls)) {
        const times: number[] = [];
        for (const _ of range(flags.runs + 1)) {
          const prepared = (await prepare?.()) ?? "";
          await untilNonePending(service);
          times.push(await timeMs(() => call(prepared)));
        }
        row[via] = median(times.slice(1));
      }
      rows.push(row);
    }
    return rows;
  });
}

console.log(`${MACHINE}. Medians of ${flags.runs} runs.`);
if (flags.parts.includes("accepts")) printTable("Accepting single 1 KB events", await measureAccepts(flags));
if (flags.parts.includes("features")) printTable("Milliseconds for one call", await measureFeatures());
