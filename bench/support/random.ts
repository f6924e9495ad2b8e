import { createHash } from "node:crypto";

/** A number in [0, 1) that depends on nothing but `parts`, so a seeded run repeats whatever order things happen in. */
export function draw(...parts: (string | number)[]): number {
  return createHash("md5").update(parts.join()).digest().readUInt32BE() / 2 ** 32;
}
