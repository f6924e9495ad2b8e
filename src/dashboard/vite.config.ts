import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  plugins: [react()],
  // The Content-Security-Policy allows no data: URLs.
  build: { assetsInlineLimit: 0 },
  // `npx vite src/dashboard` reloads on each edit, against a running `hookwright dev`.
  server: { proxy: { "/api/v1": `http://127.0.0.1:${process.env.HOOKWRIGHT_PORT ?? 8420}` } },
});
