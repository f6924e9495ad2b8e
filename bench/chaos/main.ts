import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Option, program } from "commander";
import { amount, MODES, type Mode } from "../support/flags.ts";
import { inLab } from "../support/lab.ts";
import { startMixedReceiver } from "../support/mixed.ts";
import { draw } from "../support/random.ts";
import { printTable, progress, verdict } from "../support/report.ts";
import { audit, type Findings } from "./audit.ts";
import { type Cluster, startCluster } from "./cluster.ts";
import { type Fault, inflict, planFaults } from "./faults.ts";
import { publishAll, readLog, settle } from "./traffic.ts";

const { seed, mode, patience, ...flags } = program
  .description("Publishes to two copies of `serve` while breaking them and their servers, then audits every delivery")
  .addOption(new Option("--mode <mode>", "the dispatch mode").choices(MODES).default("per-delivery"))
  .option("--seed <n>", "fixes the events, the receivers' answers and the faults", amount, 1)
  .option("--events <n>", "events to publish", amount, 10_000)
  .option("--faults <n>", "faults to inflict; with 0, any repeated request fails the audit", amount, 50)
  .option("--patience <seconds>", "how long to wait with work pending and no request arriving", amount, 75)
  .addOption(new Option("--short", "400 events and 5 faults").implies({ events: 400, faults: 5 }))
  .parse()
  .opts<{ mode: Mode; seed: number; events: number; faults: number; patience: number }>();

/** Each fault falls in the middle of a burst of events, and is followed by a quiet spell that tells it from the next. */
async function wreak(cluster: Cluster, release: (share: number) => void): Promise<Fault[]> {
  const faults: Fault[] = [];
  for (const [index, kind] of planFaults(seed, flags.faults).entries()) {
    const between = (name: string, low: number, high: number): number => low + draw(seed, name, index) * (high - low);
    release((index + 1) / flags.faults);
    await sleep(index === 0 ? 1500 : between("lead", 50, 500));
    progress(`fault ${index + 1} of ${flags.faults}: ${kind}`);
    faults.push(await inflict(cluster, kind, draw(seed, "victim", index) < 0.5 ? 0 : 1, between("length", 300, 2500)));
    await sleep(between("quiet", 800, 1600));
  }
  release(1);
  return faults;
}

function report({ failures, traced, blameless }: Findings, faults: Fault[]): void {
  printTable(
    "Audit",
    Object.entries(failures).map(([Check, cases]) => ({
      Check,
      Found: `${cases.length}`,
      Holds: verdict(cases.length === 0),
    })),
  );
  printTable(
    "Faults",
    [...new Set(faults.map(({ kind }) => kind))].sort().map((kind) => ({
      Fault: kind,
      Times: faults.filter((fault) => fault.kind === kind).length,
      "Repeated requests": `${traced.filter((fault) => fault.kind === kind).length}`,
    })),
  );
  console.log(
    `\n${traced.length} repeats traced. ${blameless} logged failures where the receiver saw nothing or answered 200.`,
  );
  for (const [check, cases] of Object.entries(failures)) {
    if (cases.length > 0) console.log(`\n${check}:\n- ${cases.slice(0, 5).join("\n- ")}`);
  }
}

await inLab(async (lab) => {
  const cluster = await startCluster(lab, mode);
  const { requests, endpointIds } = lab.own(await startMixedReceiver(cluster.copies[0].service, seed));
  let released = 0;
  const [accepted, faults] = await Promise.all([
    publishAll(cluster, seed, flags.events, () => released),
    wreak(cluster, (share) => {
      released = share * flags.events;
    }),
  ]);
  progress(`all accepted, ${requests.length} requests so far; waiting for the rest`);
  await settle(cluster.copies[0].service, requests, patience * 1000);
  // Each copy must have outlived what was done to the servers.
  await Promise.all(cluster.copies.map(({ service }) => service.api.get("/webhooks")));
  const log = await readLog(cluster.copies[0].service);

  const evidence = { accepted, endpointIds, requests, log, faults };
  writeFileSync(join(lab.folder, "evidence.json"), JSON.stringify(evidence));
  console.log(
    `${mode}, seed ${seed}: ${accepted.length} events, ${log.length} deliveries, ${requests.length} requests and`,
    `${faults.length} faults in ${Math.round(process.uptime())} s.`,
  );
  report(audit(evidence), faults);
});
