import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import { type Api, startReceiver, until } from "../support/index.ts";

export const MODES = ["per-delivery", "batched"];

const receivers: { stop(): unknown }[] = [];

/** Keeps a receiver until `stopReceivers`. */
export async function kept<T extends { stop(): unknown }>(starting: Promise<T>) {
  const receiver = await starting;
  receivers.push(receiver);
  return receiver;
}

export async function stopReceivers() {
  await Promise.all(receivers.splice(0).map((receiver) => receiver.stop()));
}

/** An endpoint in a tenant of its own, unless `fields` names one. */
export async function addEndpoint(api: Api, url: string, fields: object = {}) {
  const created = await api.post("/webhooks", { url, tenant: randomUUID(), ...fields });
  expect(created.status, created.text).toBe(201);
  const { id, tenant, secret } = created.body;
  const path = `/webhooks/${id}`;

  /** `data` is JSON text. Gives the event's id. */
  async function publish(data = "{}"): Promise<string> {
    const { status, text, body } = await api.post(
      "/events",
      `{"tenant":"${tenant}","type":"order.paid","data":${data}}`,
    );
    expect(status, text).toBe(202);
    return body.id;
  }

  const delivery = async (eventId: string) => (await api.get(`${path}/deliveries?event_id=${eventId}`)).body.data[0];

  /** Waits until the delivery has recorded `count` attempts. */
  const attempted = (eventId: string, count = 1) =>
    until(async () => {
      const found = await delivery(eventId);
      return found.attempts.length >= count && found;
    });

  const read = async () => (await api.get(path)).body;
  return { id, tenant, secret, path, publish, delivery, attempted, read };
}

/** A receiver, and an endpoint that points at it. */
export async function scene(api: Api, handler?: Parameters<typeof startReceiver>[0], fields?: object) {
  const receiver = await kept(startReceiver(handler));
  return { receiver, endpoint: await addEndpoint(api, receiver.url, fields) };
}

/** The bytes of `data` in a request's body. */
export const dataOf = (body: string) => body.slice(body.indexOf(',"data":') + ',"data":'.length, -1);
