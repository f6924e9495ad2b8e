import { createContext, use } from "react";
import type { Caller } from "../api/types.ts";

export const CallerContext = createContext<Caller | undefined>(undefined);

/** Who is looking. It only decides what to offer: the API decides what is allowed. */
export function useViewer(): Caller & { isOperator: boolean } {
  const caller = use(CallerContext) as Caller;
  return { ...caller, isOperator: caller.kind === "api_key" };
}
