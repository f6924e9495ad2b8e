import { type Lab, type Service, type Site, sql } from "./lab.ts";
import { startReceiver } from "./receiver.ts";
import { seed } from "./seed.ts";
import { range, register } from "./traffic.ts";

export interface History {
  tenant: string;
  endpoint: string;
  /** An event from the middle of the log, and its delivery to `endpoint`. */
  event: string;
  delivery: string;
}

/** Registers 20 healthy endpoints in 10 tenants, and gives them a past. */
export async function createHistory(lab: Lab, service: Service, site: Site, deliveries: number): Promise<History> {
  const receiver = lab.own(await startReceiver(({ answer }) => answer(200)));
  const ids: string[] = [];
  for (const index of range(20))
    ids.push(await register(service, { tenant: `past-${index % 10}`, url: receiver.url(0) }));
  await seed(site.HOOKWRIGHT_DATABASE_URL, deliveries);
  // The seed's pages would otherwise be written out during the timings.
  await sql(site.HOOKWRIGHT_DATABASE_URL, "CHECKPOINT");
  const [middle] = (await service.api.get(`/webhooks/${ids[0]}/deliveries?until=${daysAgo(15)}&limit=1`)).body.data;
  return { tenant: middle.tenant, endpoint: middle.endpoint_id, event: middle.event_id, delivery: middle.id };
}

export function daysAgo(days: number): string {
  return new Date(Date.now() - days * 86_400_000).toISOString();
}
