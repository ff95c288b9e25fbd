import { defineConfig } from "vite";

// The page reaches the server through its own origin, so the server needs no `allowed_origins`.
export default defineConfig({
  server: { proxy: { "/v1": { target: process.env.THROUGHLINE_URL ?? "http://127.0.0.1:7070", ws: true } } },
});
