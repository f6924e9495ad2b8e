import { z } from "zod";
import type { Context } from "./context.ts";
import type { ErrorCode } from "./errors.ts";
import { authorize, type Principal } from "./principal.ts";
import type { Scope } from "./schemas/tokens.ts";
import { validate } from "./validate.ts";

type Part = "params" | "query" | "headers" | "body";

/** One thing that the API does. Its schemas give its validation, its types and its OpenAPI entry. */
export interface Operation<Params = unknown, Query = unknown, Headers = unknown, Body = unknown, Result = unknown> {
  /** The OpenAPI `operationId`. */
  name: string;
  tag: string;
  summary: string;
  description?: string;
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Under `/api/v1`, such as `/webhooks/{id}`. */
  path: string;
  /** The default is 200, or 204 without a `response`. */
  status?: 201 | 202;
  /** The tokens that may call it. The API key always may. */
  scopes: readonly Scope[];
  /** Its refusals, beyond those that any operation has. */
  errors?: ErrorCode[];
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  headers?: z.ZodType<Headers>;
  body?: z.ZodType<Body>;
  /** Members of the body that are not parsed, and reach the schema as `RawJson`. */
  rawMembers?: string[];
  /** The largest body, and the field and words that refuse a larger one. */
  bodyLimit?: { bytes: number; field: string; message: string };
  response?: z.ZodType<Result>;
  run(
    context: Context,
    principal: Principal,
    input: { params: Params; query: Query; headers: Headers; body: Body },
  ): Promise<NoInfer<Result>>;
}

/** Infers the types of `run` from the schemas beside it. */
export function operation<Params, Query, Headers, Body, Result = void>(
  definition: Operation<Params, Query, Headers, Body, Result>,
): Operation<Params, Query, Headers, Body, Result> {
  return definition;
}

const nothing = z.strictObject({});

/** Authorises, validates and runs. Every adapter calls operations through this. */
export function invoke<Result>(
  called: Operation<unknown, unknown, unknown, unknown, Result>,
  context: Context,
  principal: Principal,
  { params = {}, query = {}, headers = {}, body = {} }: Partial<Record<Part, unknown>>,
): Promise<Result> {
  authorize(principal, called.scopes);
  return called.run(context, principal, {
    params: called.params && validate(called.params, params),
    query: validate(called.query ?? nothing, query),
    headers: called.headers && validate(called.headers, headers),
    body: validate(called.body ?? nothing, body),
  });
}
