import { createHmac, createSecretKey, type KeyObject, timingSafeEqual } from "node:crypto";

export type HeaderOf = (name: string) => string | null | undefined;

/** Says why a request is not authentic, or nothing if it is. */
export type Verify = (header: HeaderOf, body: Buffer) => string | undefined;

const TOLERANCE_SECONDS = 300;
/** The least that the Standard Webhooks spec allows. */
const MIN_SECRET_BYTES = 24;

function keyFrom(secret: unknown, index: number): KeyObject {
  const base64 = typeof secret === "string" && /^(?:whsec_)?([A-Za-z0-9+/]+={0,2})$/.exec(secret.trim())?.[1];
  const key = Buffer.from(base64 || "", "base64");
  if (key.length < MIN_SECRET_BYTES) {
    const fault = secret ? "malformed" : "empty";
    throw new TypeError(
      `secrets[${index}] is ${fault}: expected whsec_ and at least ${MIN_SECRET_BYTES} bytes in base64`,
    );
  }
  return createSecretKey(key);
}

export function createVerifier(secrets: readonly (string | undefined)[]): Verify {
  if (!Array.isArray(secrets) || secrets.length === 0) throw new TypeError("secrets must list at least one secret");
  const keys = secrets.map(keyFrom);

  return (header, body) => {
    const id = header("webhook-id");
    const timestamp = header("webhook-timestamp");
    const signatures = header("webhook-signature");
    if (!id || !timestamp || !signatures) return "webhook-id, webhook-timestamp or webhook-signature is missing";
    if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS)) {
      return "webhook-timestamp is more than five minutes from this machine's clock";
    }
    const offered = signatures.split(" ").map((signature) => Buffer.from(signature));
    const matches = keys.some((key) => {
      const digest = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64");
      const expected = Buffer.from(`v1,${digest}`);
      return offered.some((signature) => signature.length === expected.length && timingSafeEqual(signature, expected));
    });
    return matches ? undefined : "No signature matches any of this receiver's secrets";
  };
}
