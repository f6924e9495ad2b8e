import { randomBytes, randomInt } from "node:crypto";

const id = (prefix: string): string => `${prefix}_${randomBytes(6).toString("hex")}`;
const money = (): object => ({ amount: randomInt(5, 900) * 100, currency: "eur" });

const MONEY = {
  amount: { type: "integer", minimum: 0, description: "In the currency's smallest unit" },
  currency: { type: "string", description: "ISO 4217, in lower case" },
};

function schema(properties: object): object {
  const all = { id: { type: "string" }, ...properties };
  return { type: "object", required: Object.keys(all), properties: all };
}

interface EventType {
  name: string;
  description: string;
  schema: object;
  data(): object;
}

export const EVENT_TYPES: EventType[] = [
  {
    name: "invoice.created",
    description: "An invoice was issued and awaits payment.",
    schema: schema({ customer: { type: "string" }, ...MONEY }),
    data: () => ({ id: id("in"), customer: id("cus"), ...money() }),
  },
  {
    name: "invoice.paid",
    description: "An invoice was paid in full.",
    schema: schema({ method: { enum: ["card", "transfer"] }, ...MONEY }),
    data: () => ({ id: id("in"), method: "card", ...money() }),
  },
  {
    name: "payout.paid",
    description: "A payout arrived in the bank account.",
    schema: schema(MONEY),
    data: () => ({ id: id("po"), ...money() }),
  },
  {
    name: "payout.failed",
    description: "The bank returned a payout.",
    schema: schema({ reason: { type: "string" }, ...MONEY }),
    data: () => ({ id: id("po"), reason: "account_closed", ...money() }),
  },
];

export const ENDPOINTS = [
  { path: "/billing/healthy", tenant: "acme", description: "Billing service" },
  { path: "/ledger/flapping", tenant: "acme", description: "Ledger sync, down for 10 seconds in every 40" },
  { path: "/payouts/healthy", tenant: "globex", description: "Payout notices", event_types: ["payout.*"] },
  { path: "/erp/dead", tenant: "globex", description: "ERP bridge. To fix it, change /dead to /healthy in its URL" },
];
