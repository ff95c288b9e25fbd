// @vitest-environment happy-dom
import { createElement, memo, Profiler, StrictMode, useEffect, useRef, version } from "react";
import { flushSync } from "react-dom";
import { createRoot, hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import { of, Subject } from "rxjs";
import {
  ThroughlineProvider,
  useAgentSubscription,
  useChatController,
  useClient,
  useConnection,
  useConversation,
  useConversations,
} from "throughline/react";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { delta, message, scripted, status } from "./support/scripted.ts";
import { texts } from "./support/values.ts";

const frames = [];
let errors = vi.fn();
beforeEach(() => {
  vi.stubGlobal("requestAnimationFrame", (draw) => frames.push(draw));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] });
  errors = vi.spyOn(console, "error");
});
afterEach(async () => {
  await pass(250);
  expect(errors).not.toHaveBeenCalled();
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** Lets time pass and React work, with no frame drawn. */
async function pass(ms = 0) {
  await vi.advanceTimersByTimeAsync(ms);
  for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
}

async function frame() {
  for (const draw of frames.splice(0)) draw();
  await pass();
}

function mount(element) {
  const container = document.createElement("div");
  const root = createRoot(container);
  const render = (next) => flushSync(() => root.render(createElement(StrictMode, null, next)));
  onTestFinished(() => root.unmount());
  render(element);
  return { container, render };
}

/** Mounts a hook under a provider, and brings the connection up. */
async function mountHook(useHook, props = {}) {
  const server = scripted();
  const results = [];
  function Probe(props) {
    const result = useHook(props);
    useEffect(() => void results.push(result));
    return null;
  }
  const tree = (props, provider) => (
    <ThroughlineProvider {...server.options} {...provider}>
      <Probe {...props} />
    </ThroughlineProvider>
  );
  const { render } = mount(tree(props));
  await pass();
  server.heartbeat();
  await frame();
  const rerender = async (props, provider) => {
    render(tree(props, provider));
    await pass();
  };
  return { server, results, rerender, unmount: () => render(null) };
}

test("these tests run on the React that they are meant for", () => {
  expect(version.split(".")[0]).toBe(process.env.REACT_MAJOR);
});

test("StrictMode opens one connection and syncs once, and unmounting closes it", async () => {
  const { server, results, unmount } = await mountHook(() => [
    useConversation("a"),
    useConversation("a"),
    useConversations(),
    useConnection(),
  ]);
  expect(server.lines().sort()).toEqual(["GET conversations", "POST conversations/a/sync"]);
  expect(results.at(-1)[3]).toBe("live");
  expect(Object.keys({ ...results.at(-1)[0], ...results.at(-1)[2] }).join()).not.toMatch(/\$|destroy|getState/);
  unmount();
  await pass(1000);
  expect(server.sockets).toMatchObject([{ closed: true }]);
});

test("10,000 tokens into a 200-message chat cause one commit a frame, and no render of an old message", async () => {
  const server = scripted();
  const rendered = [];
  let commits = 0;
  const Row = memo(({ message }) => {
    rendered.push(message.id);
    return <p>{message.content}</p>;
  });
  const Chat = () => useConversation("a").messages.map((message) => <Row key={message.id} message={message} />);
  const Badge = () => useConversation("a").messages.at(-1)?.content.length ?? null;
  const { container } = mount(
    <ThroughlineProvider client={server.client}>
      <Profiler id="chat" onRender={() => commits++}>
        <Chat />
        <Badge />
      </Profiler>
    </ThroughlineProvider>,
  );
  await pass();
  server.heartbeat();
  server.snapshot("a", {
    status: "running",
    messages: Array.from({ length: 200 }, (_, index) => message(`m${index}`)),
  });
  await frame();
  commits = rendered.length = 0;
  for (let token = 1; token <= 10_000; token++) {
    server.next("a", delta("x"));
    if (token % 100 === 0) await (token % 1000 ? pass() : frame());
  }
  expect([commits, [...new Set(rendered)]]).toEqual([10, ["reply"]]);
  expect(container.textContent.endsWith(`${"x".repeat(10_000)}10000`)).toBe(true);
});

test("a send shows with no frame drawn, and a hidden tab reaches its final state", async () => {
  const { server, results } = await mountHook(() => useConversation());
  const { id, send } = results.at(-1);
  send("hi", undefined, { messageId: "hi" });
  await pass();
  expect(results.at(-1)).toMatchObject({ id, status: "loading", messages: [{ content: "hi", delivery: "sending" }] });
  server.snapshot(id, { status: "running", runId: "r", messages: [message("hi")] });
  server.next(id, status("cancelled", "r"));
  await pass(250);
  expect(results.at(-1).status).toBe("cancelled");
  expect(new Set(results.map((result) => result.send)).size).toBe(1);
});

test("when the id changes from X to Y and back mid-reply, nothing of X is drawn in Y, and X keeps running", async () => {
  const { server, results, rerender } = await mountHook(({ id }) => ({ asked: id, ...useConversation(id) }), {
    id: "x",
  });
  server.snapshot("x", { status: "running", runId: "r" });
  server.next("x", delta("x1"));
  await frame();
  server.next("x", delta("x2"));
  await rerender({ id: "y" });
  server.snapshot("y", { messages: [message("y1")] });
  server.next("x", delta("x3"));
  await frame();
  await rerender({ id: "x" });
  server.snapshot("x", {
    seq: 3,
    status: "running",
    streaming: { streamId: "reply", content: "x1x2x3", reasoning: "", toolCalls: [] },
  });
  server.next("x", delta("x4"));
  await frame();
  for (const result of results)
    expect([result.id, ...texts(result)].every((text) => text[0] === result.asked)).toBe(true);
  expect(texts(results.at(-1))).toEqual(["x1x2x3x4"]);
  expect([server.sockets.length, server.lines().filter((line) => !line.endsWith("/sync"))]).toEqual([1, []]);
});

test("a new conversation keeps its state when its id is passed back in, and dropping the id starts another", async () => {
  const { server, results, rerender } = await mountHook(({ id }) => useConversation(id));
  const { id, send } = results.at(-1);
  send("hi");
  await pass();
  results.length = 0;
  await rerender({ id });
  expect(results.every((result) => result.ready && texts(result)[0] === "hi")).toBe(true);
  await rerender({});
  expect(results.at(-1).id).not.toBe(id);
  expect([results.at(-1).messages, server.lines()]).toEqual([[], ["POST messages"]]);
});

test("a browser tool is the latest render's, even one given after the call came", async () => {
  const { server, rerender } = await mountHook(({ tools }) => useConversation("a", { tools }));
  server.onRequest = (request) => request.answer();
  server.snapshot("a", {
    status: "running",
    runId: "r",
    browserCalls: [{ callId: "c", name: "locate", arguments: {} }],
  });
  await rerender({ tools: { locate: () => "here" } });
  expect(server.requests.slice(1).map(({ body }) => body.result ?? "claim")).toEqual(["claim", "here"]);
});

test("useAgentSubscription follows its id and its handler on one connection", async () => {
  const seen = [];
  const { server, rerender } = await mountHook(({ id, tag }) =>
    useAgentSubscription({
      conversationId: id,
      handleAgentEvent: ({ conversationId }) => seen.push(tag + conversationId),
    }),
  );
  for (const [tag, id] of ["a", "b", null, undefined].entries()) {
    await rerender({ id, tag });
    server.snapshot("a");
    server.snapshot("b");
  }
  expect([seen, server.sockets.length]).toEqual([["0a", "1b", "3a", "3b"], 1]);
});

test("a renewed token keeps the client, and another user's never carries the old user's send", async () => {
  const jwt = (sub, exp) => `h.${Buffer.from(JSON.stringify({ sub, exp })).toString("base64url")}.s`;
  const { server, results, rerender } = await mountHook(() => ({ client: useClient(), ...useConversation("a") }));
  await rerender({}, { token: jwt("åsa?>", 1) });
  const { client } = results.at(-1);
  await rerender({}, { token: jwt("åsa?>", 2) });
  server.heartbeat();
  expect(results.at(-1).client).toBe(client);
  server.onRequest = (request) => request.fail();
  results.at(-1).send("private");
  await rerender({}, { token: jwt("bob", 3) });
  await pass(900);
  expect(results.at(-1).messages).toEqual([]);
  const sends = server.requests.filter(({ line }) => line === "POST messages");
  expect(sends.length).toBeGreaterThan(1);
  expect(new Set(sends.map(({ init }) => init.headers.authorization))).toEqual(new Set([`Bearer ${jwt("åsa?>", 2)}`]));
});

test("a send that is still failing ends with its provider, though not with StrictMode's rehearsal", async () => {
  const { server, results, unmount } = await mountHook(() => useConversation());
  server.onRequest = (request) => request.fail();
  await pass(5000);
  const settled = vi.fn();
  results.at(-1).send("private").catch(settled);
  await pass(500);
  expect(settled).not.toHaveBeenCalled();
  unmount();
  await pass(1000);
  expect(settled).toHaveBeenCalledWith(expect.objectContaining({ code: "closed" }));
});

test("server rendering touches no network, and hydrates without a mismatch", async () => {
  const server = scripted();
  const Page = () => {
    const { id, status } = useConversation();
    const parts = [status, useConversation("a").ready, useConversations().ready, useChatController({}).status];
    return <p id={id}>{parts.join()}</p>;
  };
  const tree = (
    <ThroughlineProvider {...server.options}>
      <Page />
    </ThroughlineProvider>
  );
  const container = document.createElement("div");
  container.innerHTML = renderToString(tree);
  await pass(5000);
  expect([container.textContent, server.sockets, server.requests]).toEqual(["idle,false,false,idle", [], []]);
  const root = hydrateRoot(container, tree, { onRecoverableError: console.error });
  await pass();
  await pass();
  expect([container.firstChild.id.length > 16, server.sockets.length]).toEqual([true, 1]);
  root.unmount();
});

test("a hook with no provider says what is missing", () => {
  expect(() => renderToString(createElement(() => useConversation().id))).toThrow("<ThroughlineProvider>");
});

test("useChatController survives StrictMode, uses the latest adapter and aborts on unmount", async () => {
  const chunks = new Subject();
  const signals = [];
  const byHand = { complete: ({ signal }) => signals.push(signal) && chunks };
  function useGreeting({ adapter }) {
    const chat = useChatController(adapter);
    const greeted = useRef(false);
    useEffect(() => {
      if (!greeted.current) chat.send("hi");
      greeted.current = true;
    }, [chat.send]);
    return chat;
  }
  const { results, rerender, unmount } = await mountHook(useGreeting, { adapter: byHand });
  chunks.next("one");
  await frame();
  expect([results.at(-1).status, ...texts(results.at(-1))]).toEqual(["streaming", "hi", "one"]);
  await rerender({ adapter: { complete: () => of("two") } });
  results.at(-1).retryLast();
  await pass();
  expect(texts(results.at(-1))).toEqual(["hi", "two"]);
  await rerender({ adapter: byHand });
  results.at(-1).send("again");
  unmount();
  await pass();
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});
