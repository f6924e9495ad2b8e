import { createHmac, randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";

const PREFIX = "whsec_";
/** The bounds of the Standard Webhooks spec. */
const MIN_BYTES = 24;
const MAX_BYTES = 64;

export function newSecret(): string {
  return PREFIX + randomBytes(32).toString("base64");
}

export function signingKey(secret: string): Buffer {
  return Buffer.from(secret.trim().replace(PREFIX, ""), "base64");
}

/** Why a secret cannot be imported. The words read on from the field's name, and never quote the secret. */
export function secretProblem(text: string): string | undefined {
  try {
    // Node decodes any text as base64. What counts is that a receiver's verifier will load it.
    new Webhook(text);
  } catch {
    return `must be ${PREFIX} followed by standard base64; leave it out to have one made`;
  }
  const { length } = signingKey(text);
  if (length >= MIN_BYTES && length <= MAX_BYTES) return undefined;
  return `must decode to between ${MIN_BYTES} and ${MAX_BYTES} bytes, not ${length}`;
}

/** One entry of `webhook-signature`. `standardwebhooks` hashes in JavaScript, and takes 5 to 8 times as long. */
export function sign(key: Buffer, eventId: string, timestamp: string, body: Buffer): string {
  return `v1,${createHmac("sha256", key).update(`${eventId}.${timestamp}.`).update(body).digest("base64")}`;
}
