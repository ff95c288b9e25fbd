import { defineConfig } from "vitest/config";
import { alias as own } from "../app/vite.config.ts";
import { inCheckout } from "../testing/checkout.ts";

const react18 = { find: /^(react(-dom)?)(?=\/|$)/, replacement: inCheckout("web/testing/react-18/node_modules/$1") };

export default defineConfig({
  test: {
    // The tests mostly wait for sockets and timers, so even two cores have room for several files at once.
    maxWorkers: 4,
    // Other libraries' clients log each refusal that a test provokes.
    silent: "passed-only",
    testTimeout: 30_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 15_000, interval: 10 } },
    projects: [
      {
        extends: true,
        resolve: { alias: own },
        test: { name: "client", include: ["{src,test}/**/*.test.{ts,tsx}"], env: { REACT_MAJOR: "19" } },
      },
      {
        extends: true,
        resolve: { alias: [...own, react18] },
        test: { name: "react-18", include: ["test/react*.test.tsx"], env: { REACT_MAJOR: "18" } },
      },
      {
        extends: true,
        resolve: { alias: own },
        test: { name: "transports", root: inCheckout("web/transports") },
      },
      { extends: true, resolve: { alias: own }, test: { name: "mcp", root: inCheckout("web/mcp") } },
    ],
  },
});
