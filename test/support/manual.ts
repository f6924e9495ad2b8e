import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./command.ts";

/** The `sh` code blocks under one heading of a Markdown page, so that a test can run what a reader would. */
export function commandsUnder(page: string, heading: string): string[] {
  const sections = readFileSync(join(ROOT, page), "utf8").split(/^#{2,} /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  if (!section) throw new Error(`${page} has no heading "${heading}"`);
  return [...section.matchAll(/^```sh\n(.*?)\n```/gms)].map(([, commands]) => commands as string);
}
