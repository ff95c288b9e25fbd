// Starts the toolbox over either transport. Each gives its keys for `[mcp.NAME]`, and a journal of its calls.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { onTestFinished } from "vitest";
import { inCheckout } from "../testing/index.ts";
import { listen } from "../testing/loopback.ts";
import { toolbox } from "./toolbox.mjs";

export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "throughline-mcp-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

export function overStdio(tools, { launcher = [], ...options } = {}) {
  const journal = join(scratchDirectory(), "journal");
  writeFileSync(journal, "");
  const lines = () => readFileSync(journal, "utf8").split("\n").filter(Boolean);
  const program = [
    process.execPath,
    inCheckout("web/mcp/stdio-server.mjs"),
    JSON.stringify({ journal, tools, ...options }),
  ];
  return {
    keys: `command = ${JSON.stringify([...launcher, ...program])}`,
    journal: () => lines().filter((line) => !line.startsWith("pid ")),
    pids: () => lines().flatMap((line) => (line.startsWith("pid ") ? [Number(line.slice(4))] : [])),
  };
}

/** A `stateless` server has no sessions, and answers with plain JSON. */
export async function overHttp(tools, { label = "endpoint", stateless = false, ...options } = {}) {
  const journal = [];
  const sessions = new Map();
  let isUp = true;
  const http = createServer(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    if (id) return sessions.get(id).transport.handleRequest(request, response);
    const server = toolbox({ label, tools: () => tools, note: (line) => journal.push(line), ...options });
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: stateless ? undefined : () => crypto.randomUUID(),
      enableJsonResponse: stateless,
      onsessioninitialized: (id) => void sessions.set(id, server),
    });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  // It keeps its port while it is down, so that nothing else can take it.
  http.on("connection", (socket) => isUp || socket.resetAndDestroy());
  const { url, close } = await listen(http);
  onTestFinished(close);
  return {
    keys: `url = "${url}/mcp?key=url-secret"`,
    journal: () => journal,
    async setTools(changed) {
      tools = changed;
      await Promise.allSettled([...sessions.values()].map((server) => server.sendToolListChanged()));
    },
    /** Cuts every connection, and forgets every session. */
    crash() {
      isUp = false;
      sessions.clear();
      http.closeAllConnections();
    },
    recover() {
      isUp = true;
    },
  };
}
