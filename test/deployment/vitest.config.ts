import { defineConfig } from "vitest/config";

/** Too slow for `npm test`: `npm run test:deployment` runs these. */
export default defineConfig({
  test: {
    include: ["test/deployment/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    fileParallelism: false,
    testTimeout: 600_000,
  },
});
