// Sub-agents and `until`, on the AI SDK and AG-UI.
import { isToolUIPart, validateUIMessages } from "ai";
import { expect, test } from "vitest";
import { newAgent } from "./ag-ui.ts";
import { newChat } from "./ai-sdk.ts";
import { cancel, QUESTION, request, startStage } from "./turns.ts";

const stage = await startStage({
  agent: `subagents = ["default"]
[agents.rater]
public = true
model = "main"
max_steps = 4
until = { tool = "rate", parameters = { type = "object" } }`,
});
stage.tools.auto("pay", "Paid.");

const TASK = { name: "task", arguments: { agent: "default", prompt: "Pay" } };
const PAY = { name: "pay", arguments: {} };
const RATER = { body: { agent: "rater" } };
const part = (chat, name) => chat.lastMessage.parts.find(({ type }) => type === `tool-${name}`);
const decide = (tab, callId, decision) => request(tab, "POST", "conversations/chat/decisions", { callId, decision });
const status = async (tab) => (await stage.snapshot(tab, "chat")).status;

/** A chat whose sub-agent waits on these calls. */
async function delegate(...calls) {
  const { tab, next } = await stage.begin();
  const chat = newChat(tab);
  const sending = chat.sendMessage({ text: "Go" });
  (await next()).call(TASK).end();
  const reply = await next();
  for (const call of calls) reply.call(call);
  reply.end();
  await sending;
  const respond = (approved) => chat.addToolApprovalResponse({ id: part(chat, "pay").approval.id, approved });
  return { tab, next, chat, respond };
}

async function finish(tab, next) {
  for (const text of ["Report.", "Done."]) (await next()).text(text).end();
  await expect.poll(() => status(tab)).toBe("idle");
}

async function endsAs(chat, name, expected) {
  await expect.poll(() => [chat.status, part(chat, name)]).toMatchObject(["ready", expected]);
  await validateUIMessages({ messages: chat.messages });
}

test.each([
  [true, "output-available"],
  [false, "output-denied"],
])("a sub-agent's call that this tab decides as %s ends as %s", async (approved, state) => {
  const { tab, next, chat, respond } = await delegate(PAY);
  await respond(approved);
  await finish(tab, next);
  await endsAs(chat, "pay", { state });
});

test("another tab's decision on a sub-agent's call is the one shown", async () => {
  const { tab, chat, respond } = await delegate(PAY, { name: "ask_user", arguments: QUESTION });
  await decide(tab, part(chat, "pay").toolCallId, "approve");
  await respond(false);
  await chat.sendMessage();
  await endsAs(chat, "pay", { state: "output-available", approval: { approved: true } });
});

test.each([
  ["ran", false],
  ["was stopped", true],
])("a late response to a sub-agent's call that %s claims no outcome", async (_, approved) => {
  const { tab, next, chat, respond } = await delegate(PAY);
  if (approved) await cancel(tab);
  else await decide(tab, part(chat, "pay").toolCallId, "approve").then(() => finish(tab, next));
  await respond(approved);
  await endsAs(chat, "pay", { state: "output-error", errorText: expect.stringContaining("no longer waits") });
});

test("the answer to a sub-agent's question stays in its part", async () => {
  const { tab, next, chat } = await delegate({ name: "ask_user", arguments: QUESTION });
  await chat.addToolOutput({ tool: "ask_user", toolCallId: part(chat, "ask_user").toolCallId, output: "amex" });
  await finish(tab, next);
  await endsAs(chat, "ask_user", { output: "amex", providerExecuted: true });
});

test("a call that executes beside a sub-agent's approval is not shown as approved", async () => {
  const { tab, next } = await stage.begin();
  const chat = newChat(tab);
  const sending = chat.sendMessage({ text: "Go" });
  (await next()).call(TASK).call({ name: "search", arguments: {} }).end();
  (await next()).call(PAY).end();
  const asked = async () => (await stage.snapshot(tab, "chat")).pendingTools;
  await expect.poll(asked).toHaveLength(1);
  (await stage.tools.next()).respond("Found.");
  await sending;
  const states = chat.lastMessage.parts.filter(isToolUIPart).map(({ state }) => state);
  expect(states).toEqual(["approval-responded", "output-available", "approval-requested"]);
  expect(part(chat, "search").approval).toBeUndefined();
});

test("a late resume of a sub-agent's interrupt gives AG-UI the current state", async () => {
  const { tab, next } = await delegate(PAY);
  const agent = newAgent(tab);
  await agent.runAgent();
  const [{ id }] = agent.pendingInterrupts;
  await decide(tab, id, "approve");
  await finish(tab, next);
  await agent.runAgent({ resume: [{ interruptId: id, status: "resolved", payload: { approved: true } }] });
  expect([agent.pendingInterrupts, agent.messages.at(-1).content]).toEqual([[], "Done."]);
});

test.each([0, 1])("replies with no calls are not doubled, after %i with a call", async (withCall) => {
  const { tab, next } = await stage.begin();
  const chat = newChat(tab);
  const sending = chat.sendMessage({ text: "Rate" }, RATER);
  if (withCall) (await next()).call({ name: "missing", arguments: {} }).end();
  const texts = ["a", "b", "c", "d"].slice(withCall);
  for (const text of texts) (await next()).text(text).end();
  await sending;
  await chat.sendMessage();
  expect(chat.lastMessage.parts.flatMap(({ text }) => text ?? [])).toEqual(texts);
});

test("an earlier turn that ended in its call is replayed as a normal stop", async () => {
  const { tab, next } = await stage.begin();
  const chat = newChat(tab);
  for (const text of ["One", "Two"]) {
    const sending = chat.sendMessage({ text }, RATER);
    (await next()).call({ name: "rate", arguments: {} }).end();
    await sending;
  }
  const replay = await request(tab, "POST", "ai-sdk/chat", { id: "chat", message: chat.messages[0] });
  expect(await replay.text()).toContain('"finishReason":"stop"');
});

test("the OpenAPI document has the stream's 204", async () => {
  const { paths } = await (await fetch(`${stage.server.url}/openapi.json`)).json();
  expect(paths["/v1/ai-sdk/chat/{conversationId}/stream"].get.responses).toHaveProperty("204");
});
