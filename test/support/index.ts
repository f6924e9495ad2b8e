export * from "./api.ts";
export * from "./command.ts";
export * from "./database.ts";
export * from "./proxy.ts";
export * from "./receiver.ts";
export * from "./stack.ts";
export * from "./until.ts";
