import type { Client } from "@temporalio/client";
import { defineSearchAttributeKey, type SearchAttributePair } from "@temporalio/common";
import type { NativeConnection } from "@temporalio/worker";
import type { Log } from "../domain/runtime.ts";

const NAMES = {
  tenant: "HookwrightTenant",
  endpoint: "HookwrightEndpoint",
  event: "HookwrightEvent",
  type: "HookwrightEventType",
};

/** `IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD` in Temporal's API. */
const KEYWORD = 2;

/** What an operator can search by in the Temporal UI. */
export type Labels = Partial<Record<keyof typeof NAMES, string>>;

export function searchAttributes(labels: Labels): SearchAttributePair[] {
  return Object.entries(labels).map(([label, value]) => ({
    key: defineSearchAttributeKey(NAMES[label as keyof Labels], "KEYWORD"),
    value,
  }));
}

/** Adds those that the namespace lacks, and says whether that worked. */
export async function registerAttributes(client: Client, log: Log): Promise<boolean> {
  const { operatorService } = client.connection as unknown as NativeConnection;
  const { namespace } = client.options;
  try {
    // The time-skipping server can add them, but not list them.
    const known = await operatorService.listSearchAttributes({ namespace }).catch(() => undefined);
    const missing = Object.values(NAMES).filter((name) => !known?.customAttributes[name]);
    const attributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes: attributes });
    return true;
  } catch (error) {
    log.warn(
      { cause: (error as Error).message, attributes: Object.values(NAMES) },
      "could not register search attributes; unless the namespace has them as Keyword, workflows start without",
    );
    return false;
  }
}
