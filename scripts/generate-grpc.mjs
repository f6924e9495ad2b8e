// Writes the TypeScript types of proto/. The options must be those that src/api/grpc/server.ts loads it with.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";

process.chdir(join(import.meta.dirname, ".."));
const outDir = "src/api/grpc/generated";
rmSync(outDir, { recursive: true, force: true });
execFileSync(
  process.execPath,
  [
    "node_modules/@grpc/proto-loader/build/bin/proto-loader-gen-types.js",
    "--keepCase",
    "--arrays",
    "--includeComments",
    "--importFileExtension=.ts",
    "--grpcLib=@grpc/grpc-js",
    `--outDir=${outDir}`,
    "proto/hookwright/v1/delivery.proto",
  ],
  { stdio: "inherit" },
);
