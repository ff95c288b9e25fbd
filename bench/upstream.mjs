// A stand-in OpenAI chat-completions server for load runs, on loopback only.
// The last user message picks the reply: "tokens=400 gap=20 hold=0" streams 400 tokens 20 ms apart,
// and waits `hold` ms before the last one. Every 20th token is a monotonic timestamp, "~<µs>~",
// and the last is "~END~", so a reader can check completeness and delay in any wire format.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const WORDS =
  ' The| bridge| keeps| every| reader| in| step|,| even| when| a| café| Wi|-Fi| drops|.|\n\n| "Fine"| 好'.split("|");

const head = (id) =>
  `data: {"id":"chatcmpl-${id}","object":"chat.completion.chunk","created":1798897200,"model":"yardstick","service_tier":"default","system_fingerprint":"fp_3bc1b5746c",`;
const choice = (delta, finish = null) =>
  `"choices":[{"index":0,"delta":${JSON.stringify(delta)},"logprobs":null,"finish_reason":${JSON.stringify(finish)}}],"usage":null}\n\n`;
const WORD_CHOICES = WORDS.map((content) => choice({ content }));
const token = (i) =>
  i % 20 === 0 ? choice({ content: `~${process.hrtime.bigint() / 1000n}~` }) : WORD_CHOICES[(i % 20) - 1];

async function reply(request, response) {
  const { messages } = await json(request);
  const order = JSON.stringify(messages.findLast((message) => message.role === "user").content);
  const number = (name) => Number(order.match(new RegExp(`${name}=(\\d+)`))?.[1] ?? 0);
  const [tokens, gap, hold] = [number("tokens"), number("gap"), number("hold")];
  const start = head(randomUUID());

  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(start + choice({ role: "assistant", content: "" }));
  for (let i = 0; i < tokens - 1 && !response.destroyed; i++) {
    response.write(start + token(i));
    if (gap > 0) await sleep(gap);
    else if (i % 64 === 63) await new Promise(setImmediate);
  }
  if (hold > 0) await sleep(hold);
  const usage = { prompt_tokens: 12, completion_tokens: tokens, total_tokens: tokens + 12 };
  response.end(
    `${start}${choice({ content: "~END~" })}${start}${choice({}, "stop")}${start}"choices":[],"usage":${JSON.stringify(usage)}}\n\ndata: [DONE]\n\n`,
  );
}

createServer({ noDelay: true, keepAliveTimeout: 120_000 }, (request, response) =>
  reply(request, response).catch(() => response.destroy()),
).listen({ host: "127.0.0.1", port: Number(process.env.PORT), backlog: 4096 });
