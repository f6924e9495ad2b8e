import { resolve } from "node:path";
import { program } from "commander";
import { amount, listOption } from "../support/flags.ts";
import { type Env, MACHINE } from "../support/lab.ts";
import { figure, median, percentile, printTable, type Row, spread } from "../support/report.ts";
import { PUBLISHERS } from "../support/traffic.ts";
import { LOADS, type LoadName } from "./loads.ts";
import { OPEN_REQUESTS, runSubject, type Timing, tuneQueue } from "./measure.ts";
import { buildBaselines, SUBJECTS, type SubjectName } from "./subjects.ts";

const setting = (text: string, env: Env): Env => ({ ...env, ...Object.fromEntries([text.split(/=(.*)/)]) });

const flags = program
  .description("Times Hookwright beside three baselines, from publish until the last workflow or job has ended")
  .addOption(listOption("--subjects", SUBJECTS))
  .addOption(listOption("--loads", Object.keys(LOADS), ["standard", "batches", "accepts"]))
  .option("--runs <n>", "alternating runs, each on fresh servers", amount, 3)
  .option("--seconds <n>", "the least length of a timed run", amount, 10)
  .option("--warm-up <seconds>", "standard load before the first timing", amount, 4)
  .option("--concurrency <n>", "the queue's worker concurrency (default: the best of a short measurement)", amount)
  .option("--profile <folder>", "write each subject's CPU profile here")
  .option("--env <NAME=value>", "a setting for the subjects; may be repeated", setting, {})
  .parse()
  .opts<{
    subjects: SubjectName[];
    loads: LoadName[];
    runs: number;
    seconds: number;
    warmUp: number;
    concurrency?: number;
    profile?: string;
    env: Env;
  }>();

const loads = (Object.keys(LOADS) as LoadName[]).filter((load) => flags.loads.includes(load));
const named = program.getOptionValueSource("subjects") === "cli";
const loadsOf = (name: SubjectName): LoadName[] =>
  loads.filter((load) => named || (LOADS[load].subjects as SubjectName[]).includes(name));
const subjects = flags.subjects.filter((name) => loadsOf(name).length > 0);

await buildBaselines(subjects);
const concurrency = flags.concurrency ?? (subjects.includes("queue") ? await tuneQueue() : OPEN_REQUESTS);
const plan = { ...flags, concurrency, profile: flags.profile && resolve(flags.profile) };

const timings: Timing[] = [];
const idle = new Map<SubjectName, number[]>(subjects.map((name) => [name, []]));
for (let run = 0; run < flags.runs; run++) {
  for (const name of run % 2 ? subjects.toReversed() : subjects) {
    const result = await runSubject(name, loadsOf(name), plan);
    timings.push(...result.timings);
    idle.get(name)?.push(...result.idle);
  }
}

const runsOf = (name: SubjectName, load: LoadName): Timing[] =>
  timings.filter((timing) => timing.subject === name && timing.load === load);
const rateOf = (name: SubjectName, load: LoadName): number => median(runsOf(name, load).map(({ rate }) => rate));

function byProcess(runs: Timing[], part: "cpu" | "memory"): string {
  const middle = (name: string): string => figure(median(runs.map((run) => run[part][name] ?? 0)));
  return Object.keys(runs[0]?.[part] ?? {})
    .map((name) => `${name} ${middle(name)}`)
    .join(", ");
}

function row(name: SubjectName, load: LoadName): Row {
  const runs = runsOf(name, load);
  const baselines = (["queue", "textbook"] as const).filter((baseline) => runsOf(baseline, load).length > 0);
  return {
    Subject: name,
    [load === "accepts" ? "Accepts/s" : "Deliveries/s"]: spread(runs.map(({ rate }) => rate)),
    ...Object.fromEntries(baselines.map((baseline) => [`× ${baseline}`, rateOf(name, load) / rateOf(baseline, load)])),
    "CPU ms each": median(runs.map(({ cpu }) => Object.values(cpu).reduce((sum, ms) => sum + ms))),
    "of which": byProcess(runs, "cpu"),
    "Peak MiB": byProcess(runs, "memory"),
    Seconds: median(runs.map(({ seconds }) => seconds)),
    Repeats: runs.reduce((sum, { repeats }) => sum + repeats, 0),
  };
}

console.log(`${MACHINE}. ${PUBLISHERS} publishers. Medians of ${flags.runs} runs, with the lowest and highest.`);
for (const load of loads) {
  const rows = subjects.filter((name) => runsOf(name, load).length > 0).map((name) => row(name, load));
  printTable(LOADS[load].title, rows);
}
printTable(
  "Idle latency, from publish to arrival",
  [...idle].map(([name, ms]) => ({ Subject: name, "p50 ms": median(ms), "p90 ms": percentile(ms, 0.9) })),
);
const HOOKWRIGHT_LIMIT = `20 for each endpoint, which is ${OPEN_REQUESTS} over 20 endpoints`;
const LIMITS: Record<SubjectName, string> = {
  "per-delivery": HOOKWRIGHT_LIMIT,
  textbook: "none for an endpoint; the SDK's 100 activities in all",
  batched: HOOKWRIGHT_LIMIT,
  queue: `none for an endpoint; ${concurrency} in all (${flags.concurrency ? "as given" : "tuned"}), and ${OPEN_REQUESTS} for slow receivers`,
  ceiling: HOOKWRIGHT_LIMIT,
};
printTable(
  "Limits",
  subjects.map((name) => ({ Subject: name, "Open requests": LIMITS[name] })),
);
