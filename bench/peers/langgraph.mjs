// LangGraph JS, streamMode "messages" as its own SSE: SQLite checkpoints after each step, no tokens of a reply in flight.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { ChatOpenAI } from "@langchain/openai";

for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name]; // no tracing

const model = new ChatOpenAI({
  model: "yardstick",
  apiKey: "unused",
  configuration: { baseURL: process.env.UPSTREAM },
});
const agent = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: await model.invoke(messages) }))
  .addEdge(START, "model")
  .compile({ checkpointer: SqliteSaver.fromConnString(`${process.env.DATA_DIR}/checkpoints.db`) });

createServer({ noDelay: true }, async (request, response) => {
  const { id, text } = await json(request);
  const options = { configurable: { thread_id: id }, streamMode: "messages", encoding: "text/event-stream" };
  const events = await agent.stream({ messages: [{ role: "user", content: text }] }, options);
  response.writeHead(200, { "content-type": "text/event-stream" });
  for await (const bytes of events) response.write(bytes);
  response.end();
}).listen({ host: "127.0.0.1", port: Number(process.env.PORT), backlog: 4096 });
