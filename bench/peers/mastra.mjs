// Mastra agent, its own chunks as SSE: libSQL holds run snapshots and finished turns, no tokens of a reply in flight.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

Object.assign(process.env, { MASTRA_TELEMETRY_DISABLED: "1", MASTRA_OFFLINE: "1" }); // read on import, so set first
const { Mastra } = await import("@mastra/core");
const { Agent } = await import("@mastra/core/agent");
const { LibSQLStore } = await import("@mastra/libsql");
const { Memory } = await import("@mastra/memory");

const storage = new LibSQLStore({ id: "storage", url: `file:${process.env.DATA_DIR}/mastra.db` });
const chat = new Agent({
  id: "chat",
  name: "chat",
  instructions: "Reply.",
  model: { id: "upstream/yardstick", url: process.env.UPSTREAM },
  memory: new Memory({ options: { lastMessages: Number.MAX_SAFE_INTEGER } }), // the default sends only the last 10
});
const agent = new Mastra({ agents: { chat }, storage }).getAgent("chat");

// Mastra's own server also keeps the model request out of the chunks that carry it.
const encode = (chunk) =>
  JSON.stringify(
    chunk,
    chunk.type === "text-delta" ? undefined : (key, value) => (key === "request" ? undefined : value),
  );

createServer({ noDelay: true }, async (request, response) => {
  const { id, text } = await json(request);
  const { fullStream } = await agent.stream(text, { memory: { thread: id, resource: id } });
  response.writeHead(200, { "content-type": "text/event-stream" });
  for await (const chunk of fullStream) response.write(`data: ${encode(chunk)}\n\n`);
  response.end("data: [DONE]\n\n");
}).listen({ host: "127.0.0.1", port: Number(process.env.PORT), backlog: 4096 });
