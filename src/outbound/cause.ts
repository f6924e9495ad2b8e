import { BlockedAddressError } from "./guard.ts";

const OURS = new Set(["EMFILE", "ENFILE", "ENOMEM", "ENOBUFS", "UND_ERR_DESTROYED", "UND_ERR_INVALID_ARG"]);

const CLOSED = "connection_reset: the receiver closed the connection without answering";
const UNREACHABLE = "unreachable: there is no route to the host";
const UNTRUSTED = "tls: the certificate's issuer is not trusted, or its chain lacks an intermediate certificate";

const CAUSES: Record<string, string> = {
  ECONNREFUSED: "connection_refused: nothing accepts connections at that host and port",
  ECONNRESET: CLOSED,
  EPIPE: CLOSED,
  UND_ERR_SOCKET: CLOSED,
  ETIMEDOUT: "timeout: the host did not answer the connection",
  EHOSTUNREACH: UNREACHABLE,
  ENETUNREACH: UNREACHABLE,
  EADDRNOTAVAIL: UNREACHABLE,
  UND_ERR_HEADERS_OVERFLOW: "invalid_response: the response headers are larger than 64 KiB",
  CERT_HAS_EXPIRED: "tls: the certificate has expired",
  CERT_NOT_YET_VALID: "tls: the certificate is not valid yet",
  DEPTH_ZERO_SELF_SIGNED_CERT: "tls: the certificate is self-signed",
  SELF_SIGNED_CERT_IN_CHAIN: "tls: the certificate chain ends in a self-signed certificate that is not trusted",
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNTRUSTED,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNTRUSTED,
  ERR_TLS_CERT_ALTNAME_INVALID: "tls: the certificate is for another host name",
  ERR_SSL_WRONG_VERSION_NUMBER: "tls: the port does not speak TLS; it may want http://",
};

/**
 * Names why a request got no status, or gives undefined for a fault of ours.
 * Only the error's code is used: its message can hold host names and addresses.
 */
export function causeOf(error: NodeJS.ErrnoException): string | undefined {
  if (error instanceof BlockedAddressError) return `blocked_address: ${error.message}`;
  const code = error.code ?? error.name;
  if (OURS.has(code)) return undefined;
  if (code === "ENOTFOUND" || code === "ENODATA") return "dns: the host name has no address";
  // A name server that refuses the connection has the same code as a receiver that does.
  if (error.syscall?.startsWith("query")) return `dns: the host name could not be looked up (${code})`;
  if (error.name === "HTTPParserError" || error.message === "bad response" || error.message === "bad upgrade") {
    return "invalid_response: the answer is not valid HTTP/1.1";
  }
  if (/SSL|TLS|CERT|EPROTO|^INVALID_(CA|PURPOSE)$/.test(code))
    return CAUSES[code] ?? `tls: the handshake failed (${code})`;
  return CAUSES[code] ?? `network: the request failed (${code})`;
}
