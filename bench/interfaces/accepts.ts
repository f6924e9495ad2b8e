import { dataJson, EVENT_TYPE, eventJson } from "../support/events.ts";
import { createSite, inLab, serve, sql, startServers } from "../support/lab.ts";
import { startReceiver } from "../support/receiver.ts";
import { median, type Row, spread, verdict } from "../support/report.ts";
import { flatOut, PUBLISHERS, range, register } from "../support/traffic.ts";
import { connectPublisher } from "../support/wire.ts";
import { connectGrpc, connectOutbox } from "./clients.ts";

const TENANTS = 20;
const tenantOf = (n: number): string => `t${n % TENANTS}`;

/** Single 1 KB events into the API role alone, so that no delivery competes with them. */
export function measureAccepts({ runs, seconds }: { runs: number; seconds: number }): Promise<Row[]> {
  return inLab(async (lab) => {
    const site = await createSite(await startServers(lab), {});
    const service = await serve(lab, site, "api");
    const url = lab.own(await startReceiver(({ answer }) => answer(200))).url(0);
    for (const n of range(TENANTS)) await register(service, { tenant: tenantOf(n), url });
    const grpc = connectGrpc(lab, service);
    const connections = await Promise.all(range(PUBLISHERS).map(() => connectPublisher(service)));
    const outboxes = await Promise.all(range(PUBLISHERS).map(() => connectOutbox(lab, site.HOOKWRIGHT_DATABASE_URL)));
    const callers = Object.entries<((n: number) => Promise<unknown>)[]>({
      HTTP: connections.map(
        ({ post }) =>
          (n) =>
            post("/events", eventJson(tenantOf(n), n)),
      ),
      gRPC: range(PUBLISHERS).map(
        () => (n) => grpc("Publish", { type: EVENT_TYPE, tenant: tenantOf(n), data: dataJson(n) }),
      ),
      Outbox: outboxes.map((outbox) => (n) => outbox([{ type: EVENT_TYPE, tenant: tenantOf(n), json: dataJson(n) }])),
    });

    const rates = callers.map((): number[] => []);
    let accepted = 0;
    for (const run of range(runs + 1)) {
      for (const [index, [, calls]] of callers.entries()) {
        const timing = await flatOut(calls, run === 0 ? 1.5 : seconds);
        accepted += timing.calls;
        if (run > 0) rates[index]?.push(timing.calls / timing.seconds);
      }
    }
    const [stored] = await sql(site.HOOKWRIGHT_DATABASE_URL, "SELECT count(*)::int FROM hookwright.deliveries");
    if (stored?.count !== accepted) throw new Error(`${accepted} events were accepted, and ${stored?.count} stored`);

    return callers.map(([name], index) => {
      const ratio = median(rates[index] ?? []) / median(rates[0] ?? []);
      return {
        Interface: name,
        "Accepts/s": spread(rates[index] ?? []),
        "× HTTP": ratio,
        "As fast": verdict(ratio >= 1),
      };
    });
  });
}
