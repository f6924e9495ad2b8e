import { randomUUID } from "node:crypto";
import pg from "pg";
import { afterAll, beforeAll, expect } from "vitest";
import type { Api, ApiResponse } from "../support/api.ts";
import type { Env } from "../support/command.ts";
import { type Receiver, type Stack, startReceiver, startStack, until } from "../support/index.ts";

/** Numbers that parsing would change, keys that it would reorder, and text that Postgres's JSON types refuse. */
export const AWKWARD = '{"b":1.10, "2":9007199254740993,"a":1e400,"s":"é 日本 🙂 \\u0000"}';

export const newTenant = () => `t-${randomUUID()}`;

/** One stack for the file, and a receiver that answers with the status that its path starts with. */
export function useStack(env: Env = {}, role?: "api") {
  const shared = {} as { stack: Stack; api: Api; receiver: Receiver };
  beforeAll(async () => {
    shared.receiver = await startReceiver(({ path }) => Number(path.slice(1, 4)));
    shared.stack = await startStack(env, role);
    shared.api = shared.stack.api;
  });
  afterAll(() => Promise.all([shared.stack?.stop(), shared.receiver.stop()]));

  const url = (status = 200) => `${shared.receiver.url}/${status}/${randomUUID()}`;
  return Object.assign(shared, {
    url,
    endpoint: async (fields: object = {}) =>
      bodyOf(await shared.api.post("/webhooks", { url: url(), tenant: newTenant(), ...fields }), 201),
    publish: async (tenant: string, fields: object = {}) =>
      bodyOf(await shared.api.post("/events", { type: "payout.paid", data: {}, tenant, ...fields }), 202),
    token: async (fields: object) => shared.api.as(bodyOf(await shared.api.post("/tokens", fields), 201).token),
    requestsTo: (endpoint: { url: string }) =>
      shared.receiver.requests.filter(({ path }) => endpoint.url.endsWith(path)),
    /** The event's first delivery, once it has this many attempts. */
    attempted: (event: { id: string }, count = 1) =>
      until(async () => {
        const [delivery] = (await shared.api.get(`/deliveries?event_id=${event.id}`)).body.data;
        return delivery.attempts.length >= count && delivery;
      }),
    async inTransaction(work: (client: pg.Client) => Promise<void>) {
      const client = new pg.Client(shared.stack.databaseUrl);
      await client.connect();
      try {
        await client.query("BEGIN");
        await work(client);
        await client.query("COMMIT");
      } finally {
        await client.end();
      }
    },
  });
}

export function bodyOf(response: ApiResponse, status = 200) {
  expect(response.status, response.text).toBe(status);
  return response.body;
}

export function expectRefusal(response: ApiResponse, status: number, field: string, words = "") {
  expect(response.headers.get("content-type")).toContain("application/problem+json");
  expect(bodyOf(response, status).errors).toContainEqual({ field, message: expect.stringContaining(words) });
  expect(response.body.detail).toContain(field);
}

export const idsOf = (items: { id: string }[]) => items.map(({ id }) => id);

/** Every item of a list or a feed, page by page. `path` has a query. */
export async function readAll(api: Api, path: string) {
  const items = [];
  for (let cursor = ""; ; ) {
    const page = bodyOf(await api.get(path + cursor));
    items.push(...page.data);
    if (!(page.has_more ?? page.next_cursor)) return items;
    cursor = `&cursor=${page.next_cursor}`;
  }
}
