import { type Driver, STANDARD, startDriver } from "../support/drive.ts";
import { type Env, inLab } from "../support/lab.ts";
import { figure, progress } from "../support/report.ts";
import { startProbe } from "../support/traffic.ts";
import { cpuMs, watchMemory } from "../support/usage.ts";
import { LOADS, type LoadName } from "./loads.ts";
import { type Subject, type SubjectName, startSubject } from "./subjects.ts";

export interface Timing {
  subject: SubjectName;
  load: LoadName;
  /** Deliveries a second, or accepts a second. */
  rate: number;
  seconds: number;
  repeats: number;
  /** Milliseconds of CPU for each delivery or accept, by process. */
  cpu: Record<string, number>;
  /** Peak resident MiB, by process. */
  memory: Record<string, number>;
}

export interface Plan {
  seconds: number;
  warmUp: number;
  concurrency: number;
  /** A folder for CPU profiles. */
  profile: string | undefined;
  env: Env;
}

/** What Hookwright's default `max_concurrency` comes to over the standard 20 endpoints. */
export const OPEN_REQUESTS = 400;
const CONCURRENCIES = [50, 100, 200, 400, 800];
const IDLE_PROBES = 30;

function cpuByProcess({ pids }: Subject): Record<string, number> {
  const { user, system } = process.cpuUsage();
  return {
    ...Object.fromEntries(Object.entries(pids).map(([name, pid]) => [name, cpuMs(pid)])),
    load: (user + system) / 1000,
  };
}

async function time(
  subject: Subject,
  driver: Driver,
  load: LoadName,
  seconds: number,
): Promise<Omit<Timing, "subject">> {
  const table = load === "accepts" ? "events" : "attempts";
  const rowsBefore = await subject.stored(table);
  // Most of Postgres's memory is shared, and would be counted again for each connection.
  const watches = Object.entries(subject.pids).flatMap(([name, pid]) =>
    name === "Postgres" ? [] : [{ name, peak: watchMemory(pid) }],
  );
  const cpuBefore = cpuByProcess(subject);
  const start = performance.now();

  const {
    deliveries: count,
    requests: rows,
    repeats,
  } = await (load === "accepts"
    ? driver.accept(seconds).then(({ calls }) => ({ deliveries: calls, requests: calls, repeats: 0 }))
    : driver.deliver(seconds));
  if (load !== "accepts") await subject.settled();

  const took = (performance.now() - start) / 1000;
  const cpu = Object.entries(cpuByProcess(subject)).map(([name, ms]) => [name, (ms - (cpuBefore[name] ?? 0)) / count]);
  const memory = Object.fromEntries(watches.map(({ name, peak }) => [name, peak()]));
  const added = rowsBefore === undefined ? rows : Number(await subject.stored(table)) - rowsBefore;
  if (added < rows - repeats) throw new Error(`Only ${added} of ${rows} ${table} were stored`);
  return { load, rate: count / took, seconds: took, repeats, cpu: Object.fromEntries(cpu), memory };
}

/** One run of one subject on fresh servers: a warm-up, the idle latencies, then each load. */
export function runSubject(
  name: SubjectName,
  loads: LoadName[],
  plan: Plan,
): Promise<{ idle: number[]; timings: Timing[] }> {
  return inLab(async (lab) => {
    const flags = plan.profile ? ["--cpu-prof", `--cpu-prof-dir=${plan.profile}/${name}`] : [];
    const subject = await startSubject(lab, name, flags, plan.env);
    const { service } = subject;
    const setConcurrency = async (concurrency: number): Promise<unknown> =>
      name === "queue" && service.api.put("/concurrency", { concurrency });

    await setConcurrency(plan.concurrency);
    const standard = lab.own(await startDriver(service, STANDARD));
    await standard.deliver(plan.warmUp);
    await subject.settled();
    // Longer than a textbook delivery takes from start to close, so that no probe meets the one before it.
    const idle = await lab.own(await startProbe(service)).measure(70, (sent) => sent < IDLE_PROBES);

    const timings: Timing[] = [];
    for (const load of loads) {
      const driver =
        load === "standard" || load === "accepts" ? standard : lab.own(await startDriver(service, LOADS[load]));
      await setConcurrency(load === "slow" ? OPEN_REQUESTS : plan.concurrency);
      await subject.settled();
      const timing = await time(subject, driver, load, plan.seconds);
      progress(`${name}, ${load}: ${figure(timing.rate)} a second over ${figure(timing.seconds)} s`);
      timings.push({ ...timing, subject: name });
    }
    if (plan.profile) await service.stop("SIGTERM");
    return { idle, timings };
  });
}

/** The queue's best worker concurrency for the standard load, of those tried once upwards and once downwards. */
export function tuneQueue(): Promise<number> {
  return inLab(async (lab) => {
    const subject = await startSubject(lab, "queue", [], {});
    const driver = lab.own(await startDriver(subject.service, STANDARD));
    const rateAt = async (concurrency: number, seconds: number): Promise<number> => {
      await subject.service.api.put("/concurrency", { concurrency });
      return (await time(subject, driver, "standard", seconds)).rate;
    };
    await rateAt(OPEN_REQUESTS, 3);
    const rates = new Map<number, number>();
    for (const concurrency of [...CONCURRENCIES, ...CONCURRENCIES.toReversed()]) {
      rates.set(concurrency, (rates.get(concurrency) ?? 0) + (await rateAt(concurrency, 1.5)) / 2);
    }
    progress(`queue by concurrency: ${[...rates].map(([at, rate]) => `${at}: ${figure(rate)}/s`).join(", ")}`);
    return [...rates].reduce((best, other) => (other[1] > best[1] ? other : best))[0];
  });
}
