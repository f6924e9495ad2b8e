import { defineConfig } from "vitest/config";

/** These start no Postgres, no Temporal and no build. */
const UNIT_TESTS = ["test/{domain,outbound,unit}/**/*.test.ts"];

/** These fill a failure window of a few seconds in real time, which a machine that is busy with others cannot. */
const WINDOW_TESTS = ["test/{delivery/disabling,platform/recovery,browser/journeys}.test.ts"];

// Generous, for loaded machines: a passing test waits only as long as its condition takes.
const timeouts = { testTimeout: 180_000, hookTimeout: 120_000 };

const withServers = {
  globalSetup: ["test/browser/chromium.ts", "test/support/global-setup.ts"],
  maxConcurrency: 10,
  ...timeouts,
};

export default defineConfig({
  test: {
    // Most tests wait on timers and servers, so this is more than two cores would suggest.
    maxWorkers: 3,
    projects: [
      { test: { name: "unit", include: UNIT_TESTS, ...timeouts } },
      {
        test: {
          name: "system",
          include: ["test/**/*.test.ts"],
          exclude: [...UNIT_TESTS, ...WINDOW_TESTS, "test/deployment/**"],
          ...withServers,
        },
      },
      { test: { name: "window", include: WINDOW_TESTS, maxWorkers: 1, sequence: { groupOrder: 1 }, ...withServers } },
    ],
  },
});
