import { readFileSync } from "node:fs";
import type { NativeConnectionOptions } from "@temporalio/worker";
import { anyText, type Env, type Format, oneOf, optional } from "./variables.ts";

// Temporal's own variables: https://docs.temporal.io/references/client-environment-configuration
// They are read here because @temporalio/envconfig names no variable in its errors, and drops a certificate that lacks its key.

export interface TemporalSettings {
  connection: NativeConnectionOptions;
  namespace: string;
  taskQueue: string;
}

const METADATA_PREFIX = "TEMPORAL_GRPC_META_";

const address: Format<string> = {
  expected: "a host and port with no scheme, such as localhost:7233",
  parse: (text) =>
    /^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/i.test(text) && URL.canParse(`http://${text}`) ? text : undefined,
};

const pemData: Format<Buffer> = {
  expected: "PEM text",
  secret: true,
  parse: (text) => (text.includes("-----BEGIN ") ? Buffer.from(`${text}\n`) : undefined),
};

const pemFile: Format<Buffer> = {
  expected: "the path of a readable PEM file",
  // People paste the key itself here by mistake.
  secret: true,
  parse: (path) => pemData.parse(readFileSync(path, "utf8")),
};

function readPem(env: Env, name: string): Buffer | undefined {
  const data = optional(env, `${name}_DATA`, pemData);
  const file = optional(env, `${name}_PATH`, pemFile);
  if (data && file) throw new Error(`Set ${name}_DATA or ${name}_PATH, not both`);
  return data ?? file;
}

function readFlag(env: Env, name: string): boolean | undefined {
  const word = optional(env, name, oneOf("true", "false", "1", "0"));
  return word && (word === "true" || word === "1");
}

/** An API key or any TLS setting turns TLS on, unless TEMPORAL_TLS turns it off. */
function readTls(env: Env, hasApiKey: boolean): NativeConnectionOptions["tls"] {
  const crt = readPem(env, "TEMPORAL_TLS_CLIENT_CERT");
  const key = readPem(env, "TEMPORAL_TLS_CLIENT_KEY");
  if (!crt !== !key) throw new Error("TEMPORAL_TLS_CLIENT_CERT_* and TEMPORAL_TLS_CLIENT_KEY_* must be set together");
  if (readFlag(env, "TEMPORAL_TLS_DISABLE_HOST_VERIFICATION")) {
    throw new Error("TEMPORAL_TLS_DISABLE_HOST_VERIFICATION is not supported: set TEMPORAL_TLS_SERVER_NAME instead");
  }
  const tls = {
    clientCertPair: crt && key && { crt, key },
    serverRootCACertificate: readPem(env, "TEMPORAL_TLS_SERVER_CA_CERT"),
    serverNameOverride: optional(env, "TEMPORAL_TLS_SERVER_NAME", anyText),
  };
  return (readFlag(env, "TEMPORAL_TLS") ?? (hasApiKey || Object.values(tls).some(Boolean))) && tls;
}

function readMetadata(env: Env): Record<string, string> {
  const entries = Object.entries(env).filter(([name, value]) => name.startsWith(METADATA_PREFIX) && value);
  return Object.fromEntries(
    entries.map(([name, value = ""]) => [name.slice(METADATA_PREFIX.length).toLowerCase().replaceAll("_", "-"), value]),
  );
}

export function readTemporalSettings(env: Env): TemporalSettings {
  const apiKey = optional(env, "TEMPORAL_API_KEY", anyText);
  return {
    connection: {
      address: optional(env, "TEMPORAL_ADDRESS", address) ?? "localhost:7233",
      apiKey,
      tls: readTls(env, apiKey !== undefined),
      metadata: readMetadata(env),
    },
    namespace: optional(env, "TEMPORAL_NAMESPACE", anyText) ?? "default",
    taskQueue: optional(env, "HOOKWRIGHT_TASK_QUEUE", anyText) ?? "hookwright",
  };
}
