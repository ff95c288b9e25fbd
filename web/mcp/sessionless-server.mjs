// A program that speaks only protocol version 2026-07-28, which has no `initialize`.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (text) => ({ content: [{ type: "text", text }] });

serveStdio(
  () => {
    const server = new McpServer({ name: "sessionless", version: "1" });
    server.registerTool("grow", {}, () => {
      server.registerTool("grown", {}, () => text("Grown."));
      return text("Growing.");
    });
    return server;
  },
  { legacy: "reject" },
);
