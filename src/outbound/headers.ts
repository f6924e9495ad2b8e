const MAX_NAME_LENGTH = 256;
/** Common servers refuse a longer header line. */
const MAX_VALUE_LENGTH = 8000;

/** These carry the signature, describe the body or steer the connection. */
const RESERVED = new Set([
  "webhook-id",
  "webhook-timestamp",
  "webhook-signature",
  "host",
  "content-type",
  "content-length",
  "content-encoding",
  "transfer-encoding",
  "connection",
  "keep-alive",
  "proxy-connection",
  "upgrade",
  "expect",
  "te",
  "trailer",
]);

/** Why a custom header cannot be sent. The words read on from the header's name, and never quote its value. */
export function headerProblem(name: string, value: string): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return `must have a name of at most ${MAX_NAME_LENGTH} characters`;
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
    return "is not a header name: use letters, digits and hyphens, with no spaces";
  if (RESERVED.has(name.toLowerCase())) return "is set by Hookwright and cannot be a custom header";
  if (value.length > MAX_VALUE_LENGTH) return `must have a value of at most ${MAX_VALUE_LENGTH} characters`;
  if (/[\r\n]/.test(value)) return "must not have a line break in its value";
  if (/[^\t -~]/.test(value)) return "must have only printable ASCII characters in its value";
  return undefined;
}
