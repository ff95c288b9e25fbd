import { from, NEVER, of, Subject } from "rxjs";
import { createChatController } from "throughline";
import { expect, test } from "vitest";
import vectors from "./controller-vectors.json";
import { record, texts } from "./support/values.ts";

function byHand(options) {
  const requests = [];
  const adapter = {
    complete(request) {
      requests.push({ ...request, chunks: new Subject() });
      if (adapter.throws) throw adapter.throws;
      return requests.at(-1).chunks;
    },
  };
  return { adapter, requests, chat: createChatController(adapter, options) };
}

test.each(vectors.map((vector) => [vector.name, vector]))("%s", (_, { initialMessages, steps }) => {
  let [clock, ids] = [0, 0];
  const { adapter, requests, chat } = byHand({ initialMessages, now: () => clock, idGenerator: () => `id-${++ids}` });
  const streams = [chat.state$, chat.messages$, chat.status$, chat.error$].map(record);
  const [states, lists, statuses, errors] = streams;
  expect([statuses.splice(0), errors.splice(0)]).toEqual([["idle"], [null]]);

  for (const step of steps) {
    clock += 1000;
    adapter.throws = step.throws;
    const before = requests.length;
    const held = requests.filter(({ chunks }) => chunks.observed);
    const { chunks } = requests[step.request] ?? {};
    const actions = {
      send: () => chat.send(step.content, step.meta),
      retry: chat.retryLast,
      cancel: chat.cancel,
      destroy: chat.destroy,
      chunk: () => chunks.next("done" in step ? { content: step.content, done: step.done } : step.content),
      end: () => chunks.complete(),
      fail: () => chunks.error(step.error),
    };
    actions[step.do]();
    expect({
      state: chat.getState(),
      statuses: statuses.splice(0),
      errors: errors.splice(0),
      request: requests[before]?.messages.map(({ role, content }) => ({ role, content })) ?? null,
      listening: requests.flatMap(({ chunks }, index) => (chunks.observed ? index : [])),
      completed: streams.every(({ completed }) => completed),
    }).toStrictEqual(step.expect);
    expect(states.at(-1)).toBe(chat.getState());
    expect(lists.at(-1)).toBe(chat.getState().messages);
    // A reply is aborted if the user cut it short, and not if it ended by itself.
    for (const { signal, chunks: its } of held) expect(signal.aborted).toBe(!its.observed && !chunks);
  }
});

test("a synchronous adapter's whole reply is in the state when send returns", () => {
  const chat = createChatController({ complete: () => of("a", "b") });
  const states = record(chat.state$);
  chat.send("hi");
  expect(states.map((state) => [state.status, ...texts(state)])).toEqual([
    ["idle"],
    ["loading", "hi", ""],
    ["streaming", "hi", "a"],
    ["streaming", "hi", "ab"],
    ["idle", "hi", "ab"],
  ]);
  expect(new Set(states.slice(1).map(({ messages }) => messages[0])).size).toBe(1);
});

test("the error is the adapter's own value", () => {
  const { chat, requests } = byHand();
  const failure = { reason: "mine" };
  chat.send("hi");
  requests[0].chunks.error(failure);
  expect(chat.getState().error).toBe(failure);
});

test("a subscriber can cancel an endless synchronous reply", () => {
  function* forever() {
    for (;;) yield "a";
  }
  const chat = createChatController({ complete: () => from(forever()) });
  chat.messages$.subscribe((messages) => messages.at(-1)?.content === "aaa" && chat.cancel());
  chat.send("hi");
  expect([chat.getState().status, ...texts(chat.getState())]).toEqual(["cancelled", "hi", "aaa"]);
});

test("a subscriber that cancels on loading keeps the adapter from being called", () => {
  const { chat, requests } = byHand();
  chat.status$.subscribe((status) => status === "loading" && chat.cancel());
  chat.send("hi");
  expect([chat.getState().status, requests]).toEqual(["cancelled", []]);
});

test("when one subscriber sends from its callback, the others still see every status in order", () => {
  const chat = createChatController({ complete: () => of({ content: "ok", done: true }) });
  chat.state$.subscribe(({ status, messages }) => status === "idle" && messages.length === 2 && chat.send("two"));
  const statuses = record(chat.status$);
  chat.send("one");
  expect(statuses).toEqual(["idle", "loading", "streaming", "idle", "loading", "streaming", "idle"]);
  expect(texts(chat.getState())).toEqual(["one", "ok", "two", "ok"]);
});

test("a send from a callback aborts the old reply before it asks for the new one", () => {
  const log = [];
  const chunks = new Subject();
  const chat = createChatController({
    complete({ messages, signal }) {
      const { content } = messages.at(-1);
      log.push(`ask ${content}`);
      signal.onabort = () => log.push(`abort ${content}`);
      return content === "one" ? chunks : NEVER;
    },
  });
  chat.status$.subscribe((status) => status === "streaming" && chat.send("two"));
  chat.send("one");
  chunks.next({ content: "a", done: true });
  expect(log).toEqual(["ask one", "abort one", "ask two"]);
  expect(chat.getState().status).toBe("loading");
});

test("a subscriber that joins during an emission never sees an older state", () => {
  const { chat } = byHand();
  let late = [];
  chat.status$.subscribe((status) => {
    if (status !== "loading") return;
    chat.cancel();
    late = record(chat.status$);
  });
  chat.send("hi");
  expect(late).toEqual(["cancelled"]);
});

test("by default ids are unique and the clock is the system's", () => {
  const start = Date.now();
  const chat = createChatController({ complete: () => of("a") });
  for (let turn = 0; turn < 50; turn++) chat.send("hi");
  const { messages } = chat.getState();
  expect(new Set(messages.map(({ id }) => id)).size).toBe(100);
  expect(messages[0].createdAt).toBeGreaterThanOrEqual(start);
});
