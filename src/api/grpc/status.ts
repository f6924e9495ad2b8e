import { Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { fromJSON, type MessageTypeDefinition } from "@grpc/proto-loader";
import type { ApiError, ErrorCode } from "../errors.ts";

const CODES: Record<ErrorCode, status> = {
  invalid_request: status.INVALID_ARGUMENT,
  unauthorized: status.UNAUTHENTICATED,
  token_expired: status.UNAUTHENTICATED,
  forbidden: status.PERMISSION_DENIED,
  not_found: status.NOT_FOUND,
  conflict: status.FAILED_PRECONDITION,
  idempotency_conflict: status.ALREADY_EXISTS,
  endpoint_disabled: status.FAILED_PRECONDITION,
  limit_reached: status.RESOURCE_EXHAUSTED,
  cursor_expired: status.OUT_OF_RANGE,
  too_large: status.RESOURCE_EXHAUSTED,
  internal: status.INTERNAL,
  unavailable: status.UNAVAILABLE,
};

/** Trailers are limited to 8 KiB by most clients, and a message can quote a long list from a schema. */
const MAX_DETAIL = 500;
const MAX_VIOLATION = 200;

const field = (id: number, type: string, rule?: string) => ({ id, type, ...(rule && { rule }) });

/** The fields that we fill of Google's standard error model, which clients in every language can read. */
const errorModel = fromJSON({
  nested: {
    Status: {
      fields: { code: field(1, "int32"), message: field(2, "string"), details: field(3, "Detail", "repeated") },
    },
    Detail: { fields: { typeUrl: field(1, "string"), value: field(2, "bytes") } },
    ErrorInfo: { fields: { reason: field(1, "string"), domain: field(2, "string") } },
    BadRequest: { fields: { violations: field(1, "Violation", "repeated") } },
    Violation: { fields: { field: field(1, "string"), description: field(2, "string") } },
  },
}) as Record<"Status" | "ErrorInfo" | "BadRequest", MessageTypeDefinition<object, object>>;

function detail(type: "ErrorInfo" | "BadRequest", fields: object): object {
  return { typeUrl: `type.googleapis.com/google.rpc.${type}`, value: errorModel[type].serialize(fields) };
}

export function toStatus(error: ApiError): StatusObject {
  const code = CODES[error.code];
  const message = Buffer.from(error.message).toString("utf8", 0, MAX_DETAIL);
  const violations = error.extras.errors?.map((fault) => ({
    field: fault.field.slice(0, MAX_VIOLATION),
    description: fault.message.slice(0, MAX_VIOLATION),
  }));
  const details = [
    detail("ErrorInfo", { reason: error.code.toUpperCase(), domain: "hookwright" }),
    ...(violations ? [detail("BadRequest", { violations })] : []),
  ];
  const metadata = new Metadata();
  metadata.set("grpc-status-details-bin", errorModel.Status.serialize({ code, message, details }));
  return { code, details: message, metadata };
}
