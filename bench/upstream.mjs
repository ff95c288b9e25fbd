// A stand-in model for load runs, on loopback only. With TLS_KEY and TLS_CERTIFICATE it speaks TLS_PROTOCOL, `h2` or
// `http/1.1`, over TLS. It also serves the tool `note`, at /tool.
//
// The last order in a request picks the reply. "tokens=400 gap=20" streams 400 tokens 20 ms apart. Every 20th token is a
// monotonic timestamp, "~<µs>~", and the last is "~END~", so a reader can check completeness and delay in any wire
// format. These can follow:
//   hold=N    waits N ms before the last token
//   pad=N     puts N bytes of prose before the last token
//   calls=N   first calls the tool N times, and replies once it has a result
//   as=KIND   streams all but the last token as `reasoning`, or as the `arguments` of a call
//   fail=HOW  answers with the HTTP `status` 503, or has its connection `cut` before the last token
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createTlsServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { dialectAt } from "./dialects.mjs";
import { prose } from "./prose.mjs";

/** @typedef {import("./dialects.mjs").Kind} Kind */

const WORDS =
  ' The| bridge| keeps| every| reader| in| step|,| even| when| a| café| Wi|-Fi| drops|.|\n\n| "Fine"| 好'.split("|");
const RESULT = "~RESULT~";
/** A request for a title quotes the first message, whose order is not meant for it. */
const ASKS_FOR_TITLE = "Write a title";

/** @param {number} i */
const token = (i) => (i % 20 === 0 ? `~${process.hrtime.bigint() / 1000n}~` : WORDS[(i % 20) - 1]);

/**
 * The body is searched and not parsed, so that a long history costs the stand-in little.
 * @param {Buffer} body
 */
function orderIn(body) {
  const at = body.lastIndexOf("tokens=");
  const [order] = body.latin1Slice(at, Math.min(at + 200, body.length)).match(/^[\w =]*/);
  const { as = "text", fail, ...numbers } = Object.fromEntries(order.split(" ").map((pair) => pair.split("=")));
  const [tokens, gap, hold, pad, calls] = ["tokens", "gap", "hold", "pad", "calls"].map(
    (name) => +(numbers[name] ?? 0),
  );
  return { kind: /** @type {Kind} */ (as), tokens, gap, hold, pad, calls, fail, hasResult: body.includes(RESULT, at) };
}

/**
 * @param {Buffer} body
 * @param {import("./dialects.mjs").Dialect} dialect
 * @param {import("node:http").ServerResponse} response
 */
async function reply(body, dialect, response) {
  /** @type {(kind: Kind, text: string) => string} */
  const block = (kind, text) => dialect.open(kind) + dialect.delta(kind, text) + dialect.close(kind, text);
  const order = body.subarray(0, 500).includes(ASKS_FOR_TITLE) ? undefined : orderIn(body);
  if (order?.fail === "status") {
    response.writeHead(503);
    return "Overloaded";
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(dialect.start());
  if (!order) return block("text", "A short chat") + dialect.finish(false, 3);

  const { kind, tokens, gap, hold, pad, calls, fail, hasResult } = order;
  const last = `${prose(pad)}~END~`;
  if (kind === "arguments" && hasResult) return block("text", last) + dialect.finish(false, 1);
  if (calls > 0 && !hasResult) {
    const call = (_, i) => block("arguments", `{"text":"Note ${i}"}`);
    return Array.from({ length: calls }, call).join("") + dialect.finish(true, calls);
  }

  let whole = "";
  const add = (piece) => {
    whole += piece;
    return dialect.delta(kind, piece);
  };
  const isCall = kind === "arguments";
  const opening = dialect.open(kind) + (isCall ? add('{"text":"') : "");
  if (opening) response.write(opening);
  for (let i = 0; i < tokens - 1 && !response.destroyed; i++) {
    response.write(add(isCall ? JSON.stringify(token(i)).slice(1, -1) : token(i)));
    if (gap > 0) await sleep(gap);
    else if (i % 64 === 63) await new Promise(setImmediate);
  }
  if (hold > 0) await sleep(hold);
  if (fail === "cut") throw new Error("cut on purpose");
  const ending =
    kind === "reasoning"
      ? dialect.close(kind, whole) + block("text", last)
      : add(isCall ? '"}' : last) + dialect.close(kind, whole);
  return ending + dialect.finish(isCall, tokens);
}

/** @type {import("node:http").RequestListener} */
function serve(request, response) {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    if (request.url === "/tool") return response.end(RESULT);
    reply(Buffer.concat(chunks), dialectAt(request.url), response).then(
      (ending) => response.end(ending),
      () => response.destroy(),
    );
  });
}

const { PORT, TLS_PROTOCOL, TLS_KEY, TLS_CERTIFICATE } = process.env;
const create = { h2: createSecureServer, "http/1.1": createTlsServer }[TLS_PROTOCOL] ?? createServer;
const tls = TLS_PROTOCOL && { key: readFileSync(TLS_KEY), cert: readFileSync(TLS_CERTIFICATE) };
// An HTTP/2 session refuses streams once it has queued `maxSessionMemory` MB, and bursts are written without waiting.
const options = { noDelay: true, keepAliveTimeout: 120_000, maxSessionMemory: 2048, ...tls };
create(options, serve).listen({ host: "127.0.0.1", port: Number(PORT), backlog: 4096 });
