import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { batchJson, dataJson, EVENT_TYPE, eventJson } from "../support/events.ts";
import { daysAgo, type History } from "../support/history.ts";
import type { Service } from "../support/lab.ts";
import { range } from "../support/traffic.ts";
import type { CommandLine, Grpc, Outbox } from "./clients.ts";

export interface Tools {
  api: Service["api"];
  grpc: Grpc;
  cli: CommandLine;
  outbox: Outbox;
  history: History;
  /** A healthy receiver. */
  url: string;
  folder: string;
}

type Call = (prepared: string) => Promise<unknown>;

export interface Feature {
  name: string;
  /** Runs before each call, untimed, and hands it an id. */
  prepare?(): Promise<string>;
  calls: Partial<Record<"HTTP" | "gRPC" | "Command line" | "Outbox", Call>>;
}

const LARGEST_DATA = 1_040_000;
const SIZES = { "100 bytes": 100, "1 MiB": LARGEST_DATA };

function publishing({ api, grpc, cli, outbox, history: { tenant }, folder }: Tools): Feature[] {
  function feature(name: string, count: number, bytes: number): Feature {
    const file = join(folder, `${count}-${bytes}.jsonl`);
    const one = eventJson(tenant, 0, bytes);
    writeFileSync(file, `${one}\n`.repeat(count));
    const batch = batchJson(count, () => one);
    const message = { type: EVENT_TYPE, tenant, data: dataJson(0, bytes) };
    const messages = Array(count).fill(message);
    const calls = {
      HTTP: () => (count === 1 ? api.post("/events", one) : api.post("/events/batch", batch)),
      gRPC: () => (count === 1 ? grpc("Publish", message) : grpc("PublishBatch", { events: messages })),
      "Command line": () => cli("send", "--file", file),
      Outbox: () => outbox(Array(count).fill({ type: EVENT_TYPE, tenant, json: message.data })),
    };
    return { name, calls };
  }
  return [
    ...Object.entries(SIZES).map(([size, bytes]) => feature(`Publish ${size}`, 1, bytes)),
    feature("Publish 10 × 1 KB", 10, 1024),
    feature("Publish 1,000 × 1 KB", 1000, 1024),
    feature("Publish 15 × 1 MiB", 15, LARGEST_DATA),
  ];
}

const overHttp = (name: string, HTTP: Call, prepare?: Feature["prepare"]): Feature => ({
  name,
  calls: { HTTP },
  prepare,
});

function reading({ api, grpc, cli, history: { tenant, endpoint, delivery } }: Tools): Feature[] {
  const publish = (bytes: number) => async (): Promise<string> =>
    (await api.post("/events", eventJson(tenant, 0, bytes))).body.id;
  return [
    ...[1, 250].flatMap((limit) => [
      {
        name: `List ${limit} deliveries`,
        calls: {
          HTTP: () => api.get(`/deliveries?limit=${limit}`),
          gRPC: () => grpc("ListDeliveries", { limit }),
          "Command line": () => cli("deliveries", "--limit", `${limit}`),
        },
      },
      overHttp(`List ${limit} events`, () => api.get(`/events?limit=${limit}`)),
      overHttp(`Read ${limit} from the feed`, () => api.get(`/webhooks/${endpoint}/events?limit=${limit}`)),
    ]),
    { name: "List 10,000 deliveries", calls: { "Command line": () => cli("deliveries", "--limit", "10000") } },
    {
      name: "Read a delivery",
      calls: {
        HTTP: () => api.get(`/deliveries/${delivery}`),
        gRPC: () => grpc("GetDelivery", { id: delivery }),
        "Command line": () => cli("deliveries", delivery),
      },
    },
    ...[1, 30].map((days) => overHttp(`Stats of ${days} days`, () => api.get(`/stats?since=${daysAgo(days)}`))),
    overHttp("An endpoint's health", () => api.get(`/webhooks/${endpoint}/health`)),
    ...Object.entries(SIZES).flatMap(([size, bytes]) => [
      overHttp(`Read an event of ${size}`, (id) => api.get(`/events/${id}`), publish(bytes)),
      overHttp(`Erase an event of ${size}`, (id) => api.delete(`/events/${id}`), publish(bytes)),
    ]),
  ];
}

function recovering({ api, grpc, cli, history: { endpoint, delivery } }: Tools): Feature[] {
  const path = `/webhooks/${endpoint}`;
  const firstIds = (limit: number) => async (): Promise<string> =>
    JSON.stringify({
      event_ids: (await api.get(`${path}/events?limit=${limit}`)).body.data.map(({ id }: { id: string }) => id),
    });
  return [
    {
      name: "Retry a delivery",
      calls: {
        HTTP: () => api.post(`/deliveries/${delivery}/retry`),
        gRPC: () => grpc("RetryDelivery", { id: delivery }),
        "Command line": () => cli("retry", delivery),
      },
    },
    ...[1, 30].map((days) => ({
      name: `Count a replay of ${days} days`,
      calls: {
        HTTP: () => api.post(`${path}/replay`, { since: daysAgo(days), include_succeeded: true, dry_run: true }),
        "Command line": () => cli("replay", endpoint, "--since", daysAgo(days), "--include-succeeded", "--dry-run"),
      },
    })),
    ...[1, 250].map((count) =>
      overHttp(`Acknowledge ${count}`, (body) => api.post(`${path}/acknowledgements`, body), firstIds(count)),
    ),
  ];
}

function managing({ api, cli, url, history: { endpoint } }: Tools): Feature[] {
  const create = async (): Promise<string> => (await api.post("/webhooks", { url, tenant: "spare" })).body.id;
  const onOne = (name: string, command: string, HTTP: Call): Feature => ({
    name,
    prepare: create,
    calls: { HTTP, "Command line": (id) => cli("endpoints", command, id) },
  });
  const schemaOf = (size: number): object => ({
    properties: Object.fromEntries(range(size).map((n) => [`p${n}`, { type: "string" }])),
  });
  return [
    ...[1, 1000].map((count) => {
      const types = range(count).map((n) => `kind${n}.created`);
      const calls = {
        HTTP: () => api.post("/webhooks", { url, tenant: "spare", event_types: types }),
        "Command line": () => cli("endpoints", "add", url, "--tenant", "spare", "--types", types.join()),
      };
      return { name: `Add an endpoint with ${count} types`, calls };
    }),
    { name: "List endpoints", calls: { HTTP: () => api.get("/webhooks"), "Command line": () => cli("endpoints") } },
    onOne("Test an endpoint", "test", (id) => api.post(`/webhooks/${id}/test`)),
    onOne("Disable an endpoint", "disable", (id) => api.patch(`/webhooks/${id}`, { status: "disabled" })),
    onOne("Delete an endpoint", "remove", (id) => api.delete(`/webhooks/${id}`)),
    overHttp("Rotate a secret", () => api.post(`/webhooks/${endpoint}/secret/rotate`, { grace_seconds: 0 })),
    overHttp("Mint a token", () => api.post("/tokens", { tenant: "spare" })),
    ...[1, 300].map((size) =>
      overHttp(`Save a schema of ${size} fields`, () =>
        api.put("/event-types/shaped", { description: "Shaped", schema: schemaOf(size) }),
      ),
    ),
    overHttp("Erase a tenant", () => api.delete("/tenants/spare"), create),
  ];
}

export function listFeatures(tools: Tools): Feature[] {
  return [reading, recovering, managing, publishing].flatMap((group) => group(tools));
}
