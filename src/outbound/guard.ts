import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { addressProblem, parseNetwork } from "./address.ts";
import { createLookup, type Lookup } from "./lookup.ts";
import { hostAndPort } from "./url.ts";

export interface Guard {
  /** A reason to refuse the URL as it is saved. A courtesy only: a name can change its answer afterwards. */
  check(url: string): Promise<string | undefined>;
  /** The host's addresses that may be dialled, at least one. Rejects with a `BlockedAddressError` if there is none. */
  resolve(hostname: string, port: number): Promise<string[]>;
}

interface GuardOptions {
  allowNetworks: string[];
  blockedLoopbackPorts: number[];
  lookup?: Lookup;
}

export class BlockedAddressError extends Error {}

/** Saving an endpoint does not wait longer than this for its DNS. */
const CHECK_PATIENCE_MS = 1500;

export function createGuard({ allowNetworks, blockedLoopbackPorts, lookup = createLookup() }: GuardOptions): Guard {
  const policy = { allowNetworks: allowNetworks.map(parseNetwork), blockedLoopbackPorts };

  async function resolve(hostname: string, port: number): Promise<string[]> {
    const addresses = isIP(hostname) ? [hostname] : await lookup(hostname);
    const problems = addresses.map((address) => addressProblem(address, port, policy));
    const allowed = addresses.filter((_, i) => problems[i] === undefined);
    if (allowed.length === 0) throw new BlockedAddressError(problems[0]);
    return allowed;
  }

  function check(url: string): Promise<string | undefined> {
    const { hostname, port } = hostAndPort(new URL(url));
    const refusal = resolve(hostname, port).then(
      () => undefined,
      (error: unknown) => (error instanceof BlockedAddressError ? error.message : undefined),
    );
    return Promise.race([refusal, sleep(CHECK_PATIENCE_MS, undefined, { ref: false })]);
  }

  return { check, resolve };
}
