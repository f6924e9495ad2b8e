import { createLog } from "../log.ts";
import { claimPorts, type Role, startService } from "../service.ts";
import { readConfig, readDatabaseUrl } from "../settings/config.ts";
import { readTemporalSettings } from "../settings/temporal.ts";
import { stopRequested } from "../signals.ts";

export async function serve(role: Role | undefined): Promise<void> {
  const databaseUrl = readDatabaseUrl(process.env);
  const temporal = readTemporalSettings(process.env);
  const config = await claimPorts(readConfig(process.env), role);
  const log = createLog(config.logLevel);
  const stop = stopRequested();
  const service = await startService({ config, role, databaseUrl, temporal, blockedLoopbackPorts: [], log });
  const grpcPort = role === "worker" ? undefined : config.grpcPort;
  log.info({ url: service.url, grpc_port: grpcPort, role: role ?? "api,worker" }, "started");
  await stop;
  await service.stop();
}
