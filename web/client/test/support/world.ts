// The real server, with a stand-in model behind it and a failing network in front.
import { createClient } from "throughline";
import { describe, expect, onTestFinished, test } from "vitest";
import { startStack } from "../../../testing/index.ts";
import { deepFreeze } from "./values.ts";

const TOOLS = {
  free: "",
  slow: "",
  pay: 'approval = true\nparameters = { type = "object", properties = { amount = { type = "number" } }, required = ["amount"] }',
  locate: "browser = true",
  hurry: 'browser = true\ntimeout = "1s"',
};

/** Waits for a state that passes the test, and shows the last one if none does. */
export function until(source, check) {
  return new Promise((resolve, reject) => {
    const passes = typeof check === "string" ? (state) => state.status === check : check;
    const failure = new Error();
    const timer = setTimeout(() => {
      failure.message = `Never passed ${check}: ${JSON.stringify(source.getState(), null, 1).slice(0, 4000)}`;
      reject(failure);
    }, 15_000);
    const subscription = source.state$.subscribe((state) => {
      if (!passes(state)) return;
      clearTimeout(timer);
      queueMicrotask(() => subscription.unsubscribe());
      resolve(state);
    });
  });
}

export const shows = (text) => (state) => state.messages.at(-1)?.content === text;
export const rests = (text) => (state) => state.status === "idle" && shows(text)(state);

export async function startWorld(transport, options) {
  const stack = await startStack({ tools: TOOLS, ...options });
  const { server, proxy, model } = stack;
  const token = await server.token();
  const clients = [];
  onTestFinished(async () => {
    for (const client of clients) client.close();
    await stack.close();
  });

  /** A browser tab, behind the proxy unless it is given another `url`. */
  function tab(overrides = {}) {
    const backoff = { initialMs: 40, maxMs: 400 };
    clients.push(createClient({ url: proxy.url, token, transport, backoff, ...overrides }));
    return clients.at(-1);
  }

  async function open(id, overrides, conversationOptions) {
    const chat = tab(overrides).conversation(id, conversationOptions);
    chat.state$.subscribe(deepFreeze);
    await until(chat, ({ ready, connection }) => ready && connection === "live");
    return chat;
  }

  const direct = (id, overrides) => open(id, { url: server.url, ...overrides });

  /** Sends a message and has the model answer it in full. */
  async function turn(chat, text, answer) {
    chat.send(text);
    (await model.next()).text(answer).end();
    await until(chat, rests(answer));
  }

  /** The two checks that end every case: a fresh client holds equal state, and one more message is answered. */
  async function settle(chat) {
    const fresh = await direct(chat.id);
    while (fresh.getState().messages.length < chat.getState().messages.length && fresh.getState().hasMore)
      await fresh.loadOlder();
    await expect.poll(chat.getState).toEqual(fresh.getState());
    model.auto((reply) => reply.text("Still here.").end());
    await chat.send("One more?");
    await until(chat, rests("Still here."));
    expect(model.faults).toEqual([]);
  }

  return { ...stack, transport, token, tab, open, direct, turn, settle };
}

/** Declares tests that each run over both transports, with a server of their own. */
export function overBothTransports(declare) {
  describe.each(["websocket", "sse"])("over %s", (transport) => {
    declare((name, run, options) => test(name, async () => run(await startWorld(transport, options))));
  });
}
