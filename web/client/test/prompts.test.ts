import { expect, vi } from "vitest";
import { record, texts } from "./support/values.ts";
import { overBothTransports, rests, until } from "./support/world.ts";

const pay = (amount) => ({ name: "pay", arguments: { amount } });
const locate = (args = {}) => ({ name: "locate", arguments: args });
const options = [
  { value: "tea", label: "Tea" },
  { value: "coffee", label: "Coffee" },
];
const ask = { name: "ask_user", arguments: { question: "Which?", kind: "single_select", options } };
const results = (request) => request.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
const callStatuses = ({ messages }) => messages[1]?.toolCalls?.map(({ status }) => status).join();

/** Has the model make these calls, and answer their results with "Done.". */
async function callTools({ model }, chat, ...calls) {
  await chat.send("go");
  const reply = await model.next();
  for (const call of calls) reply.call(call);
  model.auto((next) => next.text("Done.").end());
  reply.end();
}

const done = (chat) => until(chat, rests("Done."));

overBothTransports((test) => {
  test("a fresh tab that reconnects three times has one card, and deciding it shows loading at once", async (world) => {
    const first = await world.direct("a");
    await callTools(world, first, pay(5));
    await until(first, "interrupted");
    const chat = await world.open("a");
    const { pendingTools } = chat.getState();
    for (let cuts = 0; cuts < 3; cuts++) {
      world.proxy.cut();
      await until(chat, ({ connection }) => connection === "offline");
      await until(chat, ({ connection }) => connection === "live");
    }
    expect(pendingTools).toHaveLength(1);
    expect(chat.getState().pendingTools).toBe(pendingTools);
    world.tools.auto("pay", "paid");
    const statuses = record(chat.status$);
    const decision = { callId: pendingTools[0].callId, decision: "approve" };
    chat.decide(decision);
    expect(chat.getState()).toMatchObject({ status: "loading", decisions: [decision] });
    expect(texts(await done(chat))).toEqual(["go", "", "paid", "Done."]);
    expect(statuses.lastIndexOf("interrupted")).toBe(0);
    await world.settle(chat);
  });

  test("prompts answered in reverse order, across a restart, each land on their own call", async (world) => {
    const chat = await world.open();
    world.tools.auto("pay", "paid");
    world.tools.auto("free", "free");
    await callTools(world, chat, pay(1), pay(2), ask, { name: "free", arguments: {} });
    const { pendingTools, pendingQuestion } = await until(chat, "interrupted");
    await chat.answer({ callId: pendingQuestion.callId, selected: ["tea"] });
    await chat.decide({ callId: pendingTools[1].callId, decision: "reject", reason: "too much" });
    expect(chat.getState().status).toBe("interrupted");
    await world.restart();
    await until(chat, (state) => state.pendingTools.length === 1 && state.connection === "live");
    await chat.decide({ callId: pendingTools[0].callId, decision: "approve" });
    await done(chat);
    expect(world.model.requests).toHaveLength(2);
    expect(results(world.model.requests[1])).toEqual([
      "paid",
      expect.stringContaining("too much"),
      expect.stringContaining("tea"),
      "free",
    ]);
    await world.settle(chat);
  });

  test("an invalid edit is refused and its card stays", async (world) => {
    const chat = await world.open();
    await callTools(world, chat, pay(500));
    const [{ callId }] = (await until(chat, "interrupted")).pendingTools;
    const edit = (amount) => chat.decide({ callId, decision: "edit", arguments: { amount } });
    await expect(edit("x")).rejects.toMatchObject({ status: 422 });
    expect(chat.getState()).toMatchObject({
      status: "interrupted",
      error: { code: "invalid_value" },
      decisions: [],
      pendingTools: [{ callId }],
    });
    await expect(chat.decide({ callId: "call_unknown", decision: "approve" })).rejects.toMatchObject({ status: 404 });
    world.tools.auto("pay", "paid");
    await edit(50);
    const { messages, error } = await done(chat);
    expect([error, messages[1].toolCalls]).toMatchObject([
      null,
      [{ arguments: { amount: 50 }, originalArguments: { amount: 500 } }],
    ]);
    await world.settle(chat);
  });

  test("typing instead of deciding closes the call, and a late approval gets 409", async (world) => {
    const chat = await world.open();
    await callTools(world, chat, pay(5));
    const [{ callId }] = (await until(chat, "interrupted")).pendingTools;
    chat.send("never mind");
    expect(callStatuses(await done(chat))).toBe("cancelled");
    await expect(chat.decide({ callId, decision: "approve" })).rejects.toMatchObject({ status: 409 });
    expect(world.tools.requests).toEqual([]);
    await chat.cancel();
    await world.settle(chat);
  });

  test("of two tabs that decide at once, one gets 409", async (world) => {
    const tabs = [await world.open("a"), await world.open("a")];
    world.tools.auto("pay", "paid");
    await callTools(world, tabs[0], pay(5));
    const [{ callId }] = (await until(tabs[1], "interrupted")).pendingTools;
    const outcomes = await Promise.allSettled(tabs.map((chat) => chat.decide({ callId, decision: "approve" })));
    expect(outcomes.map(({ reason }) => reason?.status).sort()).toEqual([409, undefined]);
    const winner = tabs[outcomes.findIndex(({ reason }) => !reason)];
    await done(winner);
    expect(world.tools.requests).toHaveLength(1);
    await world.settle(winner);
  });

  test("a decision made in an outage is refused, not kept for later", async (world) => {
    const chat = await world.open();
    await callTools(world, chat, pay(5));
    const [{ callId }] = (await until(chat, "interrupted")).pendingTools;
    world.proxy.goOffline();
    await expect(chat.decide({ callId, decision: "approve" })).rejects.toMatchObject({ code: "network" });
    expect(chat.getState()).toMatchObject({ status: "interrupted", decisions: [] });
    world.proxy.goOnline();
    await chat.cancel();
    await until(chat, "cancelled");
    expect(world.tools.requests).toEqual([]);
    await world.settle(chat);
  });

  test("Stop keeps a finished call's result and the step's usage, and aborts the browser's call", async (world) => {
    const tool = vi.fn(() => new Promise(() => {}));
    const chat = await world.open("a", { tools: { locate: tool } });
    world.tools.auto("free", "fast");
    await callTools(world, chat, { name: "free", arguments: {} }, locate());
    await until(chat, (state) => callStatuses(state) === "completed,executing");
    await expect.poll(() => tool.mock.calls).toHaveLength(1);
    await chat.cancel();
    const stopped = await until(chat, "cancelled");
    expect([callStatuses(stopped), stopped.usage.inputTokens]).toEqual(["completed,cancelled", 10]);
    await expect.poll(() => tool.mock.calls[0][1].signal.aborted).toBe(true);
    await world.settle(chat);
  });

  test("among three tabs, each browser call runs once, with one follow-up request", async (world) => {
    const tool = vi.fn(({ n }) => ({ n }));
    const tabs = await Promise.all([1, 2, 3].map(() => world.open("a", {}, { tools: { locate: tool } })));
    await callTools(world, tabs[0], locate({ n: 1 }), locate({ n: 2 }));
    const [first] = (await done(tabs[2])).messages[1].toolCalls;
    expect([tool.mock.calls.length, world.model.requests.length]).toEqual([2, 2]);
    expect(results(world.model.requests[1])).toEqual(['{"n":1}', '{"n":2}']);
    const context = tool.mock.calls.find(([{ n }]) => n === 1)[1];
    expect([context.callId, context.conversationId, context.signal.aborted]).toEqual([first.callId, "a", false]);
    await world.settle(tabs[2]);
  });

  test("every tab sees a browser tool's latest progress, and its last display text is saved", async (world) => {
    const call = ({ messages }) => messages[1]?.toolCalls?.[0];
    const other = await world.direct("a");
    async function tool(_, { setDisplayText, reportProgress }) {
      for (let done = 1; done <= 1000; done++) reportProgress({ done });
      await until(other, (state) => call(state)?.progress?.done === 1000);
      setDisplayText("Locating");
      const { progress } = call(await until(other, (state) => call(state).displayText === "Locating"));
      setDisplayText("Found you");
      return progress;
    }
    const chat = await world.open("a", { tools: { locate: tool } });
    await callTools(world, chat, locate());
    expect(texts(await done(chat))[2]).toBe('{"done":1000}');
    expect(call((await world.direct("a")).getState())).toMatchObject({ status: "completed", displayText: "Found you" });
    expect(world.proxy.requests.filter((line) => line.includes("tool-progress")).length).toBeLessThanOrEqual(3);
    await world.settle(chat);
  });

  test("a progress report that is refused, or comes late, costs a browser tool nothing", async (world) => {
    let report = (_) => {};
    function tool(_, { reportProgress }) {
      report = reportProgress;
      report(1n);
      return "here";
    }
    const chat = await world.open("a", { tools: { locate: tool } });
    await callTools(world, chat, locate());
    expect(await done(chat)).toMatchObject({ error: null, messages: [{}, {}, { content: "here" }, {}] });
    report("late");
    await world.settle(chat);
    expect(world.proxy.requests.filter((line) => line.includes("tool-progress"))).toEqual([]);
  });

  test("a browser tool runs once when its claim's answer is lost, and its result outlasts a restart", async (world) => {
    const { promise: result, resolve: finish } = Promise.withResolvers();
    const tool = vi.fn(() => result);
    const chat = await world.open("a", { tools: { locate: tool } });
    const dropped = world.proxy.dropAnswer(/claims/);
    await callTools(world, chat, locate());
    await dropped;
    await expect.poll(() => tool.mock.calls).toHaveLength(1);
    await world.server.kill();
    finish("here");
    await world.restart();
    await done(chat);
    expect([tool.mock.calls.length, results(world.model.requests[1])]).toEqual([1, ["here"]]);
    await world.settle(chat);
  });

  test("whatever a browser tool throws or returns, the model gets a result", async (world) => {
    const outcomes = [() => Promise.reject(new Error("no GPS")), () => undefined, () => 1n, () => "x".repeat(5 << 20)];
    const chat = await world.open("a", { tools: { locate: ({ n }) => outcomes[n]() } });
    await callTools(world, chat, ...outcomes.map((_, n) => locate({ n })));
    expect(callStatuses(await done(chat))).toBe("failed,completed,failed,failed");
    const refused = expect.stringContaining("its result was refused");
    expect(results(world.model.requests[1])).toEqual([expect.stringContaining("no GPS"), "null", refused, refused]);
    await world.settle(chat);
  });

  test("when the tab closes during a browser call, no other runs it, and the outcome is unknown", async (world) => {
    const tool = vi.fn(() => new Promise(() => {}));
    const client = world.tab({ tools: { hurry: tool } });
    await callTools(world, client.conversation("a"), { name: "hurry", arguments: {} });
    await expect.poll(() => tool.mock.calls).toHaveLength(1);
    client.close();
    const other = await world.open("a", { tools: { hurry: tool } });
    await done(other);
    expect(tool.mock.calls.map(([, { signal }]) => signal.aborted)).toEqual([true]);
    expect(results(world.model.requests[1])[0]).toContain("unknown");
    await world.settle(other);
  });

  test("the client's tools serve a conversation that is not open, and a conversation's own come first", async (world) => {
    const client = world.tab({ tools: { locate: () => "client" } });
    await until(client.conversation("b", { tools: { locate: () => "own" } }), ({ ready }) => ready);
    for (const [id, result] of [
      ["a", "client"],
      ["b", "own"],
    ]) {
      const chat = await world.direct(id);
      world.model.auto();
      await callTools(world, chat, locate());
      expect(texts(await done(chat))[2]).toBe(result);
    }
    await world.settle(client.conversation("b"));
  });
});
