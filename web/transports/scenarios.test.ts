// What a person does in a chat, over every transport and through its real client.
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { drivers } from "./drivers.ts";
import { QUESTION, results } from "./turns.ts";
import { viewOf } from "./view.ts";
import { startWorld } from "./world.ts";

const world = await startWorld("", { agent: 'subagents = ["default"]' });

const ID = "chat";
const EMPTY = { messages: [], calls: [], status: "idle", error: null, approvals: [], questions: [] };

const user = (text) => ({ role: "user", text });
const assistant = (text) => ({ role: "assistant", text });
const shows = (tab, part) => expect.poll(() => tab.view()).toMatchObject(part);
const { callsBy } = world.tools;

describe.each(drivers.map((driver) => [driver.name, driver]))("%s", (_, driver) => {
  afterAll(() => driver.close?.());

  async function open(person) {
    const tab = await driver.open({ ...person, conversationId: ID });
    onTestFinished(() => tab.close());
    return tab;
  }

  /** A new user who has sent a message, which the model has yet to answer. */
  async function begin(text, overrides = {}) {
    const next = world.playModel();
    const person = { ...(await world.newUser()), ...overrides };
    const tab = await open(person);
    await tab.send(text);
    return { person, tab, next, reply: await next() };
  }

  async function reload(chat) {
    await chat.tab.close();
    chat.tab = await open(chat.person);
  }

  async function agreesWithServer({ tab, person }) {
    await expect.poll(() => tab.view()).toEqual(viewOf(await world.snapshot(person, ID)));
  }

  /** Ends every scenario: the tab shows what the server holds, and the conversation goes on from there. */
  async function settle(chat) {
    const { tab, next } = chat;
    await agreesWithServer(chat);
    const { messages } = await tab.view();
    await tab.send("One more?");
    const reply = await next();
    const asked = reply.request.messages.filter(({ role }) => role === "user");
    expect(asked).toHaveLength(messages.filter(({ role }) => role === "user").length + 1);
    expect(reply.prompt).toBe("One more?");
    reply.text("Still here.").end();
    await shows(tab, { ...idle(...messages, user("One more?"), assistant("Still here.")), error: null });
    await agreesWithServer(chat);
  }

  const idle = (...messages) => ({ status: "idle", messages, approvals: [], questions: [] });
  const running = (...messages) => ({ status: "running", messages });

  test("a first message is answered piece by piece", async () => {
    const chat = await begin('Say "hi"\nin 中文');
    const asked = user('Say "hi"\nin 中文');
    expect(chat.reply.prompt).toBe(asked.text);
    await shows(chat.tab, running(asked));
    let text = "";
    for (const piece of ["你好", ' "there"', "\n\ndata: <b>\\", " 👋"]) {
      chat.reply.text(piece);
      text += piece;
      await shows(chat.tab, running(asked, assistant(text)));
    }
    chat.reply.end();
    await shows(chat.tab, idle(asked, assistant(text)));
    await settle(chat);
  });

  test("a sub-agent's question, and then its approvals, are settled in the parent", async () => {
    const chat = await begin("Have it paid");
    chat.reply.call({ name: "task", arguments: { agent: "default", prompt: "Pay" } }).end();
    (await chat.next()).call({ name: "ask_user", arguments: QUESTION }).end();
    await shows(chat.tab, { status: "interrupted", questions: [{ question: QUESTION.question }] });
    await reload(chat);
    await shows(chat.tab, { status: "interrupted", questions: [{ options: ["visa", "amex"] }] });
    await chat.tab.answer({ callId: (await chat.tab.view()).questions[0].callId, selected: ["amex"] });

    const paying = await chat.next();
    for (const amount of [1, 2]) paying.call({ name: "pay", arguments: { amount } });
    paying.end();
    const approvals = [1, 2].map((amount) => ({ name: "pay", arguments: { amount } }));
    await shows(chat.tab, { status: "interrupted", questions: [], approvals });
    world.tools.auto("pay", "Paid.");
    const [first, second] = (await chat.tab.view()).approvals;
    await chat.tab.decide({ callId: first.callId, decision: "reject" });
    await chat.tab.decide({ callId: second.callId, decision: "approve" });

    (await chat.next()).text("Paid 2.").end();
    const reply = await chat.next();
    expect(reply.request.messages.at(-1).content).toBe("Paid 2.");
    reply.text("Done.").end();
    await shows(chat.tab, idle(user("Have it paid"), assistant("Done.")));
    expect((await chat.tab.view()).calls.every(({ ended }) => ended)).toBe(true);
    expect(callsBy(chat.person).map((call) => call.arguments)).toEqual([{ amount: 2 }]);
    await reload(chat);
    await settle(chat);
  });

  test("a reload in mid-reply shows the history and the text so far, once, and then the rest", async () => {
    const chat = await begin("Hello");
    chat.reply.text("Hi.").end();
    await shows(chat.tab, idle(user("Hello"), assistant("Hi.")));
    await chat.tab.send("Count");
    const reply = (await chat.next()).text("One,");
    const before = [user("Hello"), assistant("Hi."), user("Count")];
    await shows(chat.tab, running(...before, assistant("One,")));

    await chat.tab.close();
    reply.text(" two,");
    chat.tab = await open(chat.person);
    await shows(chat.tab, running(...before, assistant("One, two,")));
    reply.text(" three.");
    await shows(chat.tab, running(...before, assistant("One, two, three.")));
    reply.end();
    await shows(chat.tab, idle(...before, assistant("One, two, three.")));
    await settle(chat);
  });

  test.each([
    ["in the tab that asked", () => {}],
    ["after a reload", reload],
  ])("two approvals and a question are settled %s", async (_, meanwhile) => {
    const chat = await begin("Pay both");
    chat.reply.text("On it.");
    for (const amount of [1, 2]) chat.reply.call({ name: "pay", arguments: { amount } });
    chat.reply.call({ name: "ask_user", arguments: QUESTION }).end();
    const waiting = {
      status: "interrupted",
      messages: [user("Pay both"), assistant("On it.")],
      approvals: [1, 2].map((amount) => ({ name: "pay", arguments: { amount } })),
      questions: [{ ...QUESTION, options: ["visa", "amex"] }],
    };
    await shows(chat.tab, waiting);
    await meanwhile(chat);
    await shows(chat.tab, waiting);
    await agreesWithServer(chat);
    expect(callsBy(chat.person)).toEqual([]);

    // Out of order, since each is matched to its call by id.
    world.tools.auto("pay", "Paid.");
    const { approvals, questions } = await chat.tab.view();
    await chat.tab.decide({ callId: approvals[1].callId, decision: "approve" });
    await chat.tab.answer({ callId: questions[0].callId, selected: ["amex"] });
    await chat.tab.decide({ callId: approvals[0].callId, decision: "reject", reason: "Too little" });

    const reply = await chat.next();
    expect(results(reply)).toEqual([expect.stringContaining("Too little"), "Paid.", expect.stringContaining("amex")]);
    expect(callsBy(chat.person).map((call) => call.arguments)).toEqual([{ amount: 2 }]);
    reply.text("Paid one.").end();
    await shows(chat.tab, {
      ...idle(...waiting.messages, assistant("Paid one.")),
      calls: ["pay", "pay", "ask_user"].map((name) => ({ name, ended: true })),
    });
    await settle(chat);
  });

  test.each([
    ["in the tab that asked", () => {}],
    ["after a reload", reload],
  ])("Stop %s hangs up on the model and keeps the text so far", async (_, meanwhile) => {
    const chat = await begin("Go on");
    chat.reply.text("And on");
    const messages = [user("Go on"), assistant("And on")];
    await shows(chat.tab, running(...messages));
    await meanwhile(chat);
    await shows(chat.tab, running(...messages));
    await chat.tab.stop();
    await chat.reply.closed;
    await shows(chat.tab, { ...idle(...messages), error: null });
    await expect.poll(() => world.snapshot(chat.person, ID)).toMatchObject({ status: "cancelled" });
    await settle(chat);
  });

  test("a model's refusal is shown as an error", async () => {
    const chat = await begin("Hello");
    chat.reply.refuse(500, "The model is on fire");
    await shows(chat.tab, { status: "error", error: expect.any(String), messages: [user("Hello")] });
    await settle(chat);
  });

  test("a model that fails in mid-reply leaves its text and an error", async () => {
    const chat = await begin("Hello");
    chat.reply.text("Half a");
    await shows(chat.tab, running(user("Hello"), assistant("Half a")));
    chat.reply.hangUp();
    const messages = [user("Hello"), assistant("Half a")];
    await shows(chat.tab, { status: "error", error: expect.any(String), messages });
    await settle(chat);
  });

  test("another user who names the same conversation neither sees nor changes it", async () => {
    const chat = await begin("My secret");
    chat.reply
      .text("Kept.")
      .call({ name: "pay", arguments: { amount: 9 } })
      .end();
    await shows(chat.tab, { status: "interrupted", approvals: [{ name: "pay" }] });
    const before = await chat.tab.view();
    const { callId } = before.approvals[0];

    const other = { person: await world.newUser(), next: chat.next };
    other.tab = await open(other.person);
    expect(await other.tab.view()).toEqual(EMPTY);
    // Clients differ in whether they report these. What counts is that nothing comes of them.
    await other.tab.decide({ callId, decision: "approve" }).catch(() => {});
    await other.tab.stop().catch(() => {});
    await reload(other);
    await other.tab.send("Whose is this?");
    const reply = await chat.next();
    expect(JSON.stringify(reply.request)).not.toContain("My secret");
    reply.text("Yours.").end();
    await shows(other.tab, idle(user("Whose is this?"), assistant("Yours.")));

    expect(await chat.tab.view()).toEqual(before);
    await agreesWithServer(chat);
    expect([...callsBy(chat.person), ...callsBy(other.person)]).toEqual([]);
    await chat.tab.decide({ callId, decision: "reject" });
    (await chat.next()).text("Not paid.").end();
    await shows(chat.tab, idle(...before.messages, assistant("Not paid.")));
    await settle(other);
    await settle(chat);
  });

  test.each([
    ["an expired token", "expiredToken", async ({ user }) => ({ token: await world.server.token(user, -60) })],
    ["a foreign origin", "foreignOrigin", async () => ({ origin: world.origins.foreign })],
  ])("%s is refused, and a tab on an allowed origin is not disturbed", async (_, cause, change) => {
    const chat = await begin("Hello", { origin: world.origins.allowed });
    chat.reply.text("Hi");
    await shows(chat.tab, running(user("Hello"), assistant("Hi")));

    const view = await open({ ...chat.person, ...(await change(chat.person)) })
      .then((tab) => tab.send("Let me in").then(() => () => tab.view()))
      .catch((error) => () => ({ error: error.message }));
    await expect.poll(view).toMatchObject({ error: expect.stringMatching(driver.refusals[cause]) });
    expect((await view()).messages ?? []).not.toContainEqual(assistant("Hi"));

    chat.reply.text(" there.").end();
    await shows(chat.tab, idle(user("Hello"), assistant("Hi there.")));
    await settle(chat);
  });
});
