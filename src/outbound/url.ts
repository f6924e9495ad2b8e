import querystring from "node:querystring";

const MAX_URL_LENGTH = 2048;
const TOO_LONG = { problem: "must be at most 2,048 characters" };

/** `url` is normalised and holds no credentials. A `problem` reads on from the field's name, and never quotes the URL. */
export function parseEndpointUrl(
  text: string,
): { url: string; username?: string; password?: string } | { problem: string } {
  const trimmed = text.trim();
  if (trimmed.length > MAX_URL_LENGTH) return TOO_LONG;
  if (!/^https?:\/\//i.test(trimmed)) return { problem: "must start with https:// or http://" };
  // The URL parser would drop these without a word, and call an address that the user never wrote.
  if (/\p{Cc}/u.test(trimmed)) return { problem: "must not hold line breaks, tabs or other control characters" };
  if (!URL.canParse(trimmed)) return { problem: "must have a valid host name and port" };

  const parsed = new URL(trimmed);
  if (parsed.port === "0") return { problem: "must have a port from 1 to 65535" };
  const url = parsed.origin + parsed.pathname + parsed.search;
  if (url.length > MAX_URL_LENGTH) return TOO_LONG;
  if (parsed.username === "" && parsed.password === "") return { url };

  // Unlike decodeURIComponent, this keeps a bare % in a password.
  const username = querystring.unescape(parsed.username);
  const password = querystring.unescape(parsed.password);
  if (/\p{Cc}/u.test(username + password)) return { problem: "must not hold control characters in its credentials" };
  return { url, username, password };
}

/** As a socket wants them: an IPv6 literal without its brackets, and the scheme's port filled in. */
export function hostAndPort(url: URL): { hostname: string; port: number } {
  return {
    hostname: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port) || (url.protocol === "https:" ? 443 : 80),
  };
}
