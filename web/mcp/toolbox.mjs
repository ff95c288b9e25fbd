// An MCP server on the official SDK, with a tool for each thing that a server can do to its client.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { CallToolRequestSchema, ListToolsRequestSchema, McpError } from "@modelcontextprotocol/sdk/types.js";

const text = (text) => ({ content: [{ type: "text", text }] });

/**
 * `tools` gives the names to list, or whole definitions. A name with no behaviour of its own answers
 * "LABEL ran NAME". `note` hears of each call and each cancellation.
 */
export function toolbox({ label, tools, note, hold = () => new Promise(() => {}), endless = false, pageSize = 2 }) {
  const server = new Server({ name: label, version: "1" }, { capabilities: { tools: { listChanged: true } } });
  const added = [];
  const behaviours = {
    answer: (result) => result,
    refuse: ({ code }) => Promise.reject(new McpError(code, "No such order")),
    large: ({ bytes }) => text("é".repeat(bytes / 2)),
    environment: () => text(JSON.stringify(process.env)),
    die: () => process.exit(3),
    async shout({ words }) {
      await new Promise((resolve) => process.stderr.write(`${words}\n`.repeat(100_000), resolve));
      return text("Shouted.");
    },
    async whoami(_, { requestInfo, sessionId }) {
      await hold();
      return text(JSON.stringify({ ...requestInfo.headers, sessionId }));
    },
    async work(_, { _meta, signal, sendNotification }) {
      signal.onabort = () => note("cancelled");
      const params = { progressToken: _meta.progressToken, progress: 1, total: 4, message: "Digging" };
      await sendNotification({ method: "notifications/progress", params });
      return hold();
    },
    async add({ name }) {
      added.push(name);
      await server.sendToolListChanged();
      return text("Added.");
    },
  };

  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    const all = [...tools(), ...added].map((tool) =>
      tool.name ? tool : { name: tool, inputSchema: { type: "object" } },
    );
    const start = Number(params?.cursor ?? 0);
    const end = start + pageSize;
    return { tools: all.slice(start, end), nextCursor: endless || end < all.length ? String(end) : undefined };
  });
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => {
    note(params.name);
    return behaviours[params.name]?.(params.arguments, extra) ?? text(`${label} ran ${params.name}`);
  });
  return server;
}
