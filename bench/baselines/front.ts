import { randomBytes, randomUUID } from "node:crypto";
import Fastify, { type FastifyInstance } from "fastify";

export interface Endpoint {
  id: string;
  tenant: string;
  url: string;
  secret: string;
}

export interface Event {
  id: string;
  tenant: string;
  type: string;
  /** The request's body. */
  body: string;
  endpoints: Endpoint[];
}

interface Sender {
  register?(endpoint: Endpoint): Promise<unknown>;
  publish(events: Event[]): Promise<unknown>;
  unfinished?(): Promise<number>;
}

interface Published {
  tenant: string;
  type: string;
  data: unknown;
}

/** The routes that the benchmark calls. Endpoints stay in memory, which spares a baseline every lookup. */
export function createFront(sender: Sender): FastifyInstance {
  const tenants = new Map<string, Endpoint[]>();
  const app = Fastify({ bodyLimit: 16 * 2 ** 20 });

  async function publish(published: Published[]): Promise<{ id: string }[]> {
    const now = new Date();
    const timestamp = now.toISOString();
    const events = published.map(({ tenant, type, data }) => {
      // Ordered by time, which is kinder to an index than a random id.
      const id = `evt_${now.getTime().toString(16)}${randomUUID().slice(-12)}`;
      const body = JSON.stringify({ id, type, occurred_at: timestamp, timestamp, data });
      return { id, tenant, type, body, endpoints: tenants.get(tenant) ?? [] };
    });
    await sender.publish(events);
    return events.map(({ id }) => ({ id }));
  }

  app.addHook("onRequest", (request, reply, done) => {
    if (request.url === "/readyz" || request.headers.authorization === authorization) done();
    else reply.code(401).send();
  });
  app.get("/readyz", async () => ({}));
  app.post<{ Body: Pick<Endpoint, "tenant" | "url"> }>("/api/v1/webhooks", async ({ body: { tenant, url } }) => {
    const endpoint = {
      id: `ep_${randomBytes(7).toString("hex")}`,
      tenant,
      url,
      secret: randomBytes(32).toString("base64"),
    };
    tenants.set(tenant, [...(tenants.get(tenant) ?? []), endpoint]);
    await sender.register?.(endpoint);
    return endpoint;
  });
  app.post<{ Body: Published }>("/api/v1/events", async ({ body }, reply) => {
    reply.code(202);
    return (await publish([body]))[0];
  });
  app.post<{ Body: { events: Published[] } }>("/api/v1/events/batch", async ({ body }, reply) => {
    reply.code(202);
    return { data: await publish(body.events) };
  });
  app.get("/api/v1/deliveries", async () => ({ data: (await sender.unfinished?.()) ? ["pending"] : [] }));
  return app;
}

const authorization = `Bearer ${process.env.HOOKWRIGHT_API_KEY}`;

export async function listen(app: FastifyInstance): Promise<void> {
  // Node writes a CPU profile only on an orderly exit.
  process.on("SIGTERM", () => process.exit());
  await app.listen({ host: "127.0.0.1", port: Number(process.env.HOOKWRIGHT_PORT) });
}
