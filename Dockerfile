# Debian, not Alpine: Temporal's worker needs glibc.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# Temporal's worker trusts the system's certificates, not Node's, and the slim image has none.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/migrations migrations
COPY --from=build /app/proto proto
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/hookwright
ENV NODE_ENV=production HOOKWRIGHT_HOST=0.0.0.0
USER node
EXPOSE 8420 8421
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.HOOKWRIGHT_PORT || 8420}/readyz`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["hookwright"]
CMD ["serve"]
