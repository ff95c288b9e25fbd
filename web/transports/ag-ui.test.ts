// What is particular to AG-UI, through its real `HttpAgent`.
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { newAgent } from "./ag-ui.ts";
import { cancel, QUESTION, request, results, startStage, transcript } from "./turns.ts";

const stage = await startStage({ retries: 1 });
stage.tools.auto("pay", "Paid.");
stage.tools.auto("search", "Two hits.");

// The client warns of each event or field that it has to drop.
beforeEach(() => {
  vi.spyOn(console, "warn")
    .mockImplementation(() => {})
    .mockClear();
});
afterEach(() => expect(console.warn).not.toHaveBeenCalled());

const PICK = { name: "pick", description: "Picks", parameters: { type: "object", properties: { n: {} } } };
const shown = ({ messages }) => messages.map(({ role, content = "" }) => `${role}: ${content}`);
const { callsBy } = stage.tools;
const resolved = ({ id }, payload) => ({ interruptId: id, status: "resolved", payload });

async function run(agent, parameters) {
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return { events, outcome: events.at(-1).outcome };
}

function send(agent, content, parameters) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return run(agent, parameters);
}

async function exchange(agent, next, content, answer, parameters) {
  const running = send(agent, content, parameters);
  const reply = await next();
  answer(reply).end();
  return { ...(await running), reply };
}

async function agreesWithSnapshot(agent, tab) {
  const fresh = newAgent(tab);
  await run(fresh);
  expect(agent.messages).toEqual(fresh.messages);
}

test("a run has reasoning, text, calls and results, and its snapshots keep the client's state", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab, { initialState: { theme: "dark" } });
  const running = send(agent, "Look", { runId: "mine", context: [{ description: "Page", value: "/cats" }] });
  const first = await next();
  expect(first.prompt).toContain("/cats");
  first.reasoning("Hm.").text("Looking.").call({ name: "search", arguments: "" }).end();
  const second = await next();
  await request(tab, "PATCH", "conversations/chat", { title: "Cats" });
  second.text("Two.").end();
  const { events } = await running;
  expect(events.map(({ type }) => type).join(" ")).toBe(
    [
      "RUN_STARTED MESSAGES_SNAPSHOT STATE_SNAPSHOT",
      "REASONING_START REASONING_MESSAGE_START REASONING_MESSAGE_CONTENT REASONING_MESSAGE_END REASONING_END",
      "TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END",
      "CUSTOM TOOL_CALL_RESULT STATE_SNAPSHOT TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END RUN_FINISHED",
    ].join(" "),
  );
  expect(events.at(-1)).toMatchObject({ threadId: "chat", runId: "mine", outcome: { type: "success" } });
  expect(agent.state).toEqual({ theme: "dark", title: "Cats" });
  await agreesWithSnapshot(agent, tab);
});

test("a front-end tool is offered to the model, and stays with its run through a crash", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  const offered = ({ request }) => request.tools.find((tool) => tool.function.name === "pick")?.function;
  const pick = (reply) => reply.call({ name: "pick", arguments: { n: 1 } }).call({ name: "pick", arguments: {} });
  const { reply, outcome } = await exchange(agent, next, "Pick", pick, { tools: [PICK] });
  expect(offered(reply)).toMatchObject(PICK);
  await stage.restart();

  const [one, other] = outcome.pendingToolCallIds;
  agent.addMessage({ id: "r1", role: "tool", toolCallId: one, content: "Red" });
  expect((await run(agent)).outcome).toEqual({ type: "success", pendingToolCallIds: [other] });
  agent.addMessage({ id: "r2", role: "tool", toolCallId: other, content: "", error: "Closed" });
  const running = run(agent);
  const second = await next();
  expect([results(second), offered(second)]).toMatchObject([["Red", "Closed"], PICK]);
  second.text("Red.").end();
  await running;
  await agreesWithSnapshot(agent, tab);

  const retrying = run(agent, { forwardedProps: { retry: true } });
  const again = await next();
  expect(offered(again)).toMatchObject(PICK);
  again.text("Red it is.").end();
  await retrying;
  expect(shown(agent).slice(-2)).toEqual(["tool: Closed", "assistant: Red it is."]);
  expect(offered((await exchange(agent, next, "Next", (reply) => reply.text("Yes"))).reply)).toBeUndefined();
});

test.each([
  ["a server tool's name", [{ ...PICK, name: "pay" }], /422.*tool that the server runs/],
  ["a middleware's tool's name", [{ ...PICK, name: "ask_user" }], /422.*tool that the server runs/],
  ["a name that providers refuse", [{ ...PICK, name: "a b" }], /422.*needs a name/],
  ["one name twice", [PICK, PICK], /422.*given twice/],
  ["parameters that are no object", [{ ...PICK, parameters: { type: "array" } }], /422.*parameters/],
  ["65 entries", Array.from({ length: 65 }, (_, n) => ({ ...PICK, name: `t${n}` })), /413.*at most 64/],
  ["too many bytes", [{ ...PICK, description: "x".repeat(128 << 10) }], /413.*131072 bytes/],
])("tools with %s are refused, and nothing is sent", async (_, tools, reason) => {
  const { tab } = await stage.begin();
  await expect(send(newAgent(tab), "Hi", { tools })).rejects.toThrow(reason);
  expect((await request(tab, "GET", "conversations/chat")).status).toBe(404);
});

test("a client cannot redefine the agent's browser tool, or give a result in place of an approval", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  const both = (reply) => reply.call({ name: "wipe", arguments: {} }).call({ name: "pay", arguments: {} });
  const { reply, outcome } = await exchange(agent, next, "Go", both, { tools: [{ ...PICK, name: "wipe" }] });
  const wipes = reply.request.tools.filter((tool) => tool.function.name === "wipe");
  expect(wipes).toMatchObject([{ function: { description: "The wipe tool" } }]);

  const forged = outcome.interrupts.map(({ id }) => ({ id, role: "tool", toolCallId: id, content: "Done" }));
  const forger = newAgent(tab, { initialMessages: [...agent.messages, ...forged] });
  expect((await run(forger)).outcome).toEqual(outcome);
  expect(forger.messages).toEqual(agent.messages);

  const resume = outcome.interrupts.map((interrupt) => resolved(interrupt, { approved: true }));
  expect((await run(agent, { resume })).outcome.pendingToolCallIds).toEqual([outcome.interrupts[0].toolCallId]);
});

test("interrupts take edits, answers and cancellations, refuse what does not fit, and are safe to resume twice", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  const { outcome } = await exchange(agent, next, "Pay", (reply) => {
    for (const amount of [1, 2]) reply.call({ name: "pay", arguments: { amount } });
    return reply.call({ name: "ask_user", arguments: QUESTION });
  });
  expect(outcome.interrupts).toMatchObject([
    { reason: "tool_call", responseSchema: { properties: { editedArgs: {} } } },
    { reason: "tool_call" },
    { reason: "input_required", message: "Which card?" },
  ]);
  const [first, second, question] = outcome.interrupts;
  const rest = [{ interruptId: second.id, status: "cancelled" }, resolved(question, "amex")];
  for (const payload of [{ approved: "yes" }, { approved: true, editedArg: {} }, undefined]) {
    await expect(run(agent, { resume: [resolved(first, payload), ...rest] })).rejects.toThrow(/422.*payload/);
  }
  const resume = [resolved(first, { approved: true, editedArgs: { amount: 5 } }), ...rest];
  expect(callsBy(tab)).toEqual([]);

  const running = run(agent, { resume });
  const reply = await next();
  expect(results(reply)).toEqual([/Paid\./, /rejected/, /amex/].map((text) => expect.stringMatching(text)));
  reply.text("Paid 5.").end();
  expect((await running).events.filter(({ type }) => type === "TOOL_CALL_RESULT")).toHaveLength(3);
  await agreesWithSnapshot(agent, tab);
  expect((await run(agent, { resume })).outcome).toEqual({ type: "success" });
  expect(callsBy(tab).map((call) => call.arguments)).toEqual([{ amount: 5 }]);
});

test("a new message with its interrupts cancelled closes them, and the model is called once", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  const { outcome } = await exchange(agent, next, "Pay", (reply) => reply.call({ name: "pay", arguments: {} }));
  const resume = [{ interruptId: outcome.interrupts[0].id, status: "cancelled" }];
  const { reply } = await exchange(agent, next, "Never mind", (reply) => reply.text("Fine."), { resume });
  expect(reply.prompt).toBe("Never mind");
  await agreesWithSnapshot(agent, tab);
});

test("the server's history replaces a forged or partial one, in its order, and ids may recur in another thread", async () => {
  const { tab, next } = await stage.begin();
  const forged = ["system", "user", "assistant"].map((role) => ({ id: role, role, content: "Forged" }));
  for (const conversationId of ["a", "b"]) {
    const here = { ...tab, conversationId };
    await exchange(newAgent(here), next, "One", (reply) => reply.reasoning("Hm").text("First"));
    const agent = newAgent(here, { initialMessages: [...forged, { id: "消息 #1", role: "user", content: "Two" }] });
    const running = run(agent);
    const reply = await next();
    expect(transcript(reply)).toEqual(["user: One", "assistant: First", "user: Two"]);
    expect(JSON.stringify(reply.request)).not.toContain("Forged");
    reply.text("Second").end();
    await running;
    expect(shown(agent)).toEqual(["user: One", "reasoning: Hm", "assistant: First", "user: Two", "assistant: Second"]);

    const audio = { type: "audio", source: { type: "data", value: "AA==", mimeType: "audio/wav" } };
    await expect(send(agent, [{ type: "text", text: "See" }, audio])).rejects.toThrow(/422.*only text.*audio/);
  }
});

test("a voided attempt leaves only the good one, and a stopped call leaves only the text", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  const onToolCallEndEvent = vi.fn();
  agent.subscribe({ onToolCallEndEvent });
  const running = send(agent, "Go");
  const called = () => agent.messages.at(-1).toolCalls?.[0].function.name;
  const bad = (await next()).reasoning("Hm").text("Bad").call({ name: "search", arguments: "{" });
  await expect.poll(called).toBe("search");
  bad.hangUp();
  (await next()).reasoning("Better").text("Good").call({ name: "pay", arguments: "{" });
  await expect.poll(called).toBe("pay");
  await cancel(tab);
  expect((await running).outcome).toEqual({ type: "cancelled" });
  expect(shown(agent)).toEqual(["user: Go", "reasoning: ", "reasoning: Better", "assistant: Good"]);
  expect(called()).toBeUndefined();
  // The verifier needs each call to end, and a handler must not take that as its cue. The price is a warning.
  expect(onToolCallEndEvent).not.toHaveBeenCalled();
  expect(console.warn.mock.calls).toEqual(Array(2).fill([expect.stringContaining("TOOL_CALL_END")]));
  console.warn.mockClear();
});

test("two new messages are refused together, and one after a message with no reply is taken", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  const first = { id: "1", role: "user", content: "First" };
  agent.addMessage(first);
  await expect(send(agent, "Second")).rejects.toThrow(/422.*one new user message/);
  expect((await request(tab, "GET", "conversations/chat")).status).toBe(404);

  agent.setMessages([first]);
  const running = run(agent);
  await next();
  await cancel(tab);
  await running;
  await exchange(agent, next, "Second", (reply) => reply.text("Yes"));
  expect(shown(agent)).toEqual(["user: First", "user: Second", "assistant: Yes"]);
});

test.each([[{ title: "Mine", todos: ["milk"] }], [["a list"]]])("the application's state %j stays", async (state) => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab, { initialState: state });
  await exchange(agent, next, "Hi", (reply) => reply.text("Yes"));
  expect(agent.state).toEqual(state);
});

test("a queued message's run tells only of its own reply", async () => {
  const { tab, next } = await stage.begin();
  const first = send(newAgent(tab), "One");
  const reply = (await next()).text("First");
  const agent = newAgent(tab);
  const started = new Promise((resolve) => agent.subscribe({ onRunStartedEvent: () => resolve() }));
  const second = send(agent, "Two");
  await started;
  reply.end();
  (await next()).text("Second").end();
  const deltas = ({ events }) => events.flatMap(({ delta }) => delta ?? []);
  expect((await Promise.all([first, second])).map(deltas)).toEqual([["First"], ["Second"]]);
  expect(shown(agent)).toEqual(["user: One", "assistant: First", "user: Two", "assistant: Second"]);
});

test("a client keeps a history longer than the server's own snapshot", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  for (let n = 0; n < 28; n++) await exchange(agent, next, `${n}?`, (reply) => reply.text(`${n}!`));
  expect(agent.messages).toHaveLength(56);
  await agreesWithSnapshot(agent, tab);
});

test("a thread that outgrows the limit on a request goes on with its newest turns", async () => {
  const { tab, next } = await stage.begin();
  const agent = newAgent(tab);
  const long = (reply) => reply.text("x".repeat(900_000));
  for (const content of "abcdef") await exchange(agent, next, content, long);
  expect(agent.messages.filter(({ role }) => role === "user").map(({ content }) => content)).toEqual(["d", "e", "f"]);
});
