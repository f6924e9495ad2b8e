// The parts of Google's standard messages that we use, described here so that proto/ need import nothing.
import { fromJSON, type MessageTypeDefinition, type PackageDefinition } from "@grpc/proto-loader";

type Field = [name: string, type: string, rule?: "repeated"];

/** Fields are numbered from 1, in order. */
function message(...fields: Field[]): object {
  return { fields: Object.fromEntries(fields.map(([name, type, rule], at) => [name, { id: at + 1, type, rule }])) };
}

function define(name: string, nested: object): PackageDefinition {
  const root = name.split(".").reduceRight((inner, part) => ({ nested: { [part]: inner } }), { nested });
  return fromJSON(root as Parameters<typeof fromJSON>[0]);
}

export const errorDetails = define("google.rpc", {
  ErrorInfo: message(["reason", "string"], ["domain", "string"]),
  BadRequest: {
    ...message(["field_violations", "FieldViolation", "repeated"]),
    nested: { FieldViolation: message(["field", "string"], ["description", "string"]) },
  },
}) as Record<string, MessageTypeDefinition<object, object>>;

export const richStatus = define("google.rpc", {
  Status: message(["code", "int32"], ["message", "string"], ["details", "Any", "repeated"]),
  Any: message(["type_url", "string"], ["value", "bytes"]),
})["google.rpc.Status"] as MessageTypeDefinition<object, object>;

const check = { requestType: "HealthCheckRequest", responseType: "HealthCheckResponse" };

/** For reflection. The real file has a map, which the loader describes in a way that grpcurl refuses. */
export const healthOutline = define("grpc.health.v1", {
  Health: { methods: { Check: check, Watch: { ...check, responseStream: true } } },
  HealthCheckRequest: message(["service", "string"]),
  HealthCheckResponse: {
    ...message(["status", "ServingStatus"]),
    nested: { ServingStatus: { values: { UNKNOWN: 0, SERVING: 1, NOT_SERVING: 2, SERVICE_UNKNOWN: 3 } } },
  },
});
