import { InvalidArgumentError, Option } from "commander";

export const MODES = ["per-delivery", "batched"] as const;
export type Mode = (typeof MODES)[number];

export function amount(text: string): number {
  const value = Number(text.replaceAll(/[,_]/g, ""));
  if (!(value >= 0)) throw new InvalidArgumentError("It must be a number.");
  return value;
}

/** A flag that takes some of `names`, with commas, or `all`. */
export function listOption(flag: string, names: readonly string[], usual: readonly string[] = names): Option {
  return new Option(`${flag} <list>`, `all, or some of ${names.join(",")}`).default(usual).argParser((text) => {
    const chosen = text === "all" ? names : text.split(",").map((name) => name.trim());
    if (!chosen.every((name) => names.includes(name)))
      throw new InvalidArgumentError(`Choose from ${names.join(", ")}.`);
    return chosen;
  });
}
