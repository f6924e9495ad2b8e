import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { EphemeralServerExecutable } from "@temporalio/testing";
import { cachedFolder, findOnPath, runInstaller } from "../../src/cli/servers/programs.ts";

const VERSION = "1.38.0";

const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>hookwright</groupId><artifactId>time-skipping</artifactId><version>0</version>
  <dependencies><dependency>
    <groupId>io.temporal</groupId><artifactId>temporal-test-server</artifactId><version>${VERSION}</version>
  </dependency></dependencies>
</project>`;

// The flags halve the start-up time; `exec` lets the SDK's kill reach the JVM.
const WRAPPER = `#!/bin/sh
exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$(dirname "$0")/lib/*" io.temporal.testserver.TestServer "$@"
`;

function getFromMaven(folder: string): boolean {
  const mvn = findOnPath("mvn");
  if (!mvn) return false;
  console.error(`Getting Temporal's time-skipping server from Maven into ${folder} (once)`);
  mkdirSync(folder);
  writeFileSync(join(folder, "pom.xml"), POM);
  writeFileSync(join(folder, "server"), WRAPPER, { mode: 0o755 });
  return runInstaller(mvn, ["-B", "-q", "-f", folder, "dependency:copy-dependencies", "-DoutputDirectory=lib"]);
}

/** For `TestWorkflowEnvironment.createTimeSkipping({ server: { executable } })`: Maven's build, or the SDK's download. */
export async function timeSkippingExecutable(): Promise<EphemeralServerExecutable> {
  const folder = await cachedFolder(`temporal-test-server-${VERSION}`, getFromMaven);
  return folder ? { type: "existing-path", path: join(folder, "server") } : { type: "cached-download" };
}
