// A hand-written Node relay with no framework, history or storage: what the runtime alone costs.
import { createServer, request } from "node:http";
import { json } from "node:stream/consumers";

createServer({ noDelay: true }, async (incoming, response) => {
  const { text } = await json(incoming);
  response.writeHead(200, { "content-type": "text/event-stream" });
  request(`${process.env.UPSTREAM}/chat/completions`, { method: "POST" }, (model) => {
    let rest = "";
    model
      .setEncoding("utf8")
      .on("end", () => response.end())
      .on("data", (piece) => {
        const events = (rest + piece).split("\n\n");
        rest = events.pop();
        const delta = events
          .filter((event) => event !== "data: [DONE]")
          .map((event) => JSON.parse(event.slice(6)).choices[0]?.delta.content ?? "")
          .join("");
        if (delta) response.write(`data: ${JSON.stringify({ delta })}\n\n`);
      });
  }).end(JSON.stringify({ stream: true, messages: [{ role: "user", content: text }] }));
}).listen({ host: "127.0.0.1", port: Number(process.env.PORT), backlog: 4096 });
