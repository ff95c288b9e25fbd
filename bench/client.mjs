// node bench/client.mjs   CPU that a client-side chat store spends on each streamed token, with one subscriber that reads
// the last message on each emission. There is no network and no rendering: the tokens come from inside the process.
// It needs `npm run build` in web/.
import { execFileSync } from "node:child_process";
import { registerHooks } from "node:module";
import { from } from "rxjs";
import { median } from "./report.mjs";

// rxjs-ai leaves the extensions off its imports, so as published only a bundler can load it.
registerHooks({
  resolve(path, context, next) {
    if (!context.parentURL?.includes("/rxjs-ai/") || !path.startsWith(".")) return next(path, context);
    return next(context.parentURL.endsWith("/dist/index.js") ? `${path}/index.js` : `${path}.js`, context);
  },
});

const THROUGHLINE = "../web/client/dist/index.js";
const WORDS = [" The", " bridge", " keeps", " every", " reader", "."];
const TOKENS = Array.from({ length: 4000 }, (_, index) => WORDS[index % WORDS.length]);
const REPLY = TOKENS.join("");
const ROUNDS = 5;

/** @param {object} fields */
const frame = (fields) => JSON.stringify({ conversationId: "a", epoch: 1, ...fields });
const FRAMES = TOKENS.map((text, index) => ({
  data: frame({ seq: index + 1, type: "streaming_delta", streamId: "reply", text }),
}));
const PARSED_FRAMES = FRAMES.map(({ data }) => ({ data: JSON.parse(data) }));
const { parse } = JSON;
/**
 * It stays in place for the whole process: swapping it for each reply would make V8 discard its optimized code.
 * @param {string | object} data
 */
const parseUnlessParsed = (data) => (typeof data === "string" ? parse(data) : data);

/**
 * Sets up a chat, and gives a function that streams one reply and gives the text that the subscriber saw last.
 * @typedef {(prior: number) => Promise<() => string | Promise<string>>} Store
 */

/**
 * @param {number} length
 * @param {(text: string) => object} body
 */
function history(length, body = (content) => ({ content, createdAt: 0 })) {
  return Array.from({ length }, (_, i) => ({
    id: `m${i}`,
    role: i % 2 ? "assistant" : "user",
    ...body(REPLY.slice(0, 200)),
  }));
}

/** @type {(module: string) => Store} */
const controller = (module) => async (prior) => {
  const { createChatController } = await import(module);
  const chat = createChatController({ complete: () => from(TOKENS) }, { initialMessages: history(prior) });
  let seen;
  chat.messages$.subscribe((messages) => (seen = messages.at(-1)));
  return () => {
    chat.send("go");
    return seen.content;
  };
};

/**
 * From a socket's message handler to the subscriber, at one event a token. The peers are handed objects, so for a like
 * comparison the frames are parsed beforehand.
 * @type {(parsing: boolean) => Store}
 */
const conversation = (parsing) => async (prior) => {
  const { createClient, emptySession } = await import(THROUGHLINE);
  if (!parsing) JSON.parse = parseUnlessParsed;
  const opened = Promise.withResolvers();
  class Socket {
    constructor() {
      opened.resolve(this);
    }
    close() {}
  }
  const client = createClient({ url: "http://127.0.0.1", WebSocket: Socket });
  let seen;
  client.conversation("a").messages$.subscribe((messages) => (seen = messages.at(-1)));
  const socket = await opened.promise;
  const messages = history(prior + 1);
  socket.onmessage({ data: frame({ ...emptySession, type: "snapshot", seq: 0, status: "running", messages }) });
  const frames = parsing ? FRAMES : PARSED_FRAMES;
  setImmediate(client.close);
  return () => {
    for (const message of frames) socket.onmessage(message);
    return seen.content;
  };
};

/** @type {Record<string, Store>} */
const STORES = {
  "throughline: createChatController": controller(THROUGHLINE),
  "throughline: conversation": conversation(false),
  "throughline: conversation, parsing JSON": conversation(true),
  "rxjs-ai": controller("rxjs-ai"),
  async "@ai-sdk/react"(prior) {
    const { Chat } = await import("@ai-sdk/react");
    const deltas = TOKENS.map((delta) => ({ type: "text-delta", id: "t", delta }));
    const chunks = [{ type: "text-start", id: "t" }, ...deltas, { type: "text-end", id: "t" }];
    const transport = { sendMessages: async () => ReadableStream.from(chunks) };
    const chat = new Chat({ transport, messages: history(prior, (text) => ({ parts: [{ type: "text", text }] })) });
    let seen;
    // This is how useChat subscribes.
    chat["~registerMessagesCallback"](() => (seen = chat.messages.at(-1)));
    return async () => {
      await chat.sendMessage({ text: "go" });
      return seen.parts.at(-1).text;
    };
  },
};

/**
 * The mean of 20 replies, which counts the garbage collections among them, after 10 to warm up.
 * @param {Store} store
 * @param {number} prior
 */
async function microsPerToken(store, prior) {
  let micros = 0;
  for (let run = -10; run < 20; run++) {
    const reply = await store(prior);
    const before = process.cpuUsage();
    const text = await reply();
    const { user, system } = process.cpuUsage(before);
    if (text !== REPLY) throw new Error("lost tokens");
    if (run >= 0) micros += user + system;
  }
  return micros / 20 / TOKENS.length;
}

const [name, prior] = process.argv.slice(2);
if (name) {
  console.log(await microsPerToken(STORES[name], Number(prior)));
} else {
  // Each measurement has a process of its own, so that no store inherits another's heap or compiled code.
  const measure = (...args) => Number(execFileSync(process.execPath, [import.meta.filename, ...args]));
  const rounds = Array.from({ length: ROUNDS }, () =>
    Object.keys(STORES).map((store) => [measure(store, "10"), measure(store, "1000")]),
  );
  const figure = (row, column) => Number(median(rounds.map((round) => round[row][column])).toPrecision(2));
  const rows = Object.keys(STORES).map((store, row) => [
    store,
    { "10 prior messages": figure(row, 0), "1,000 prior messages": figure(row, 1) },
  ]);
  console.log(`CPU µs a token in a ${TOKENS.length}-token reply, median of ${ROUNDS} processes`);
  console.table(Object.fromEntries(rows));
}
