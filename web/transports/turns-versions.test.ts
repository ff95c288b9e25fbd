// Edits and regenerated replies, through the AI SDK's `Chat` and AG-UI's `HttpAgent`.
import { describe, expect, test } from "vitest";
import { newAgent, runForError } from "./ag-ui.ts";
import { loadHistory, newChat } from "./ai-sdk.ts";
import { request, saved, startStage, transcript } from "./turns.ts";

const stage = await startStage();

/** Each opens a page. Its actions take a user's message by its text, and give the error that they ended with, if any. */
const clients = {
  async "AI SDK"(tab) {
    const chat = newChat(tab, { messages: (await loadHistory(tab, "?limit=500")).messages });
    const indexOf = (text) => chat.messages.findIndex(({ parts }) => parts[0]?.text === text);
    const ended = () => chat.error?.message;
    return {
      send: (text) => chat.sendMessage({ text }).then(ended),
      edit: (old, text, body) =>
        chat.sendMessage({ text, messageId: chat.messages[indexOf(old)].id }, { body }).then(ended),
      regenerate: (text) => chat.regenerate({ messageId: chat.messages[indexOf(text)].id }).then(ended),
      shown: () => chat.messages.flatMap(({ parts }) => parts.flatMap((part) => part.text ?? [])),
    };
  },
  async "AG-UI"(tab) {
    const agent = newAgent(tab);
    const run = (forwardedProps) => runForError(agent, { forwardedProps });
    function endWith(old, content) {
      const index = agent.messages.findIndex((message) => message.content === old);
      agent.setMessages([...agent.messages.slice(0, index), { ...agent.messages[index], content }]);
    }
    await run();
    return {
      send(content) {
        agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
        return run();
      },
      edit(old, text, props) {
        endWith(old, text);
        return run(props);
      },
      regenerate(text) {
        endWith(text, text);
        return run({ retry: true });
      },
      shown: () => agent.messages.map(({ content }) => content),
    };
  },
};

const select = (tab, messageId) => request(tab, "POST", "conversations/chat/versions", { messageId });

describe.each(Object.entries(clients))("%s", (_, open) => {
  async function begin(turns) {
    const { tab, next } = await stage.begin();
    const page = await open(tab);
    async function answer(acting, text) {
      const reply = await next();
      reply.text(text).end();
      expect(await acting).toBeUndefined();
      return transcript(reply);
    }
    for (let turn = 0; turn < turns; turn++) await answer(page.send(`Q${turn}`), `A${turn}`);
    return { tab, next, page, answer };
  }

  test("an edit makes a version, again and again, and the first branch is kept", async () => {
    const { tab, page, answer } = await begin(3);
    expect(await answer(page.edit("Q1", "Other"), "B")).toEqual(["user: Q0", "assistant: A0", "user: Other"]);
    await answer(page.edit("Other", "Q1"), "C");
    await answer(page.send("Next"), "D");
    expect(page.shown()).toEqual(["Q0", "A0", "Q1", "C", "Next", "D"]);
    expect((await open(tab)).shown()).toEqual(page.shown());

    const { versions } = (await saved(tab))[2];
    expect(versions).toHaveLength(3);
    await select(tab, versions[0]);
    const reloaded = await open(tab);
    expect(reloaded.shown()).toEqual(["Q0", "A0", "Q1", "A1", "Q2", "A2"]);
    await answer(reloaded.edit("Q1", "Other"), "E");
    expect((await saved(tab))[2].versions).toHaveLength(4);
  });

  test("a message that was edited long ago is still known by its id", async () => {
    const { tab, page, answer } = await begin(1);
    await answer(page.edit("Q0", "First"), "A");
    for (let turn = 0; turn < 30; turn++) await answer(page.send(`Later ${turn}`), "Yes");
    expect(await answer(page.edit("First", "Second"), "B")).toEqual(["user: Second"]);
    expect([page.shown(), (await saved(tab))[0].versions.length]).toEqual([["Second", "B"], 3]);
  });

  test("an earlier reply is written again, and a failure to do so is told and loses nothing", async () => {
    const { tab, next, page, answer } = await begin(30);
    const before = await saved(tab);
    const failing = page.regenerate("Q1");
    (await next()).refuse(400, "No good.");
    expect(await failing).toMatch(/No good|400/);
    expect(await saved(tab)).toEqual(before);

    expect(await answer(page.regenerate("Q1"), "B")).toEqual(["user: Q0", "assistant: A0", "user: Q1"]);
    expect(page.shown()).toEqual(["Q0", "A0", "Q1", "B"]);
    expect((await saved(tab))[3].versions[0]).toBe(before[3].id);
  });

  test("an earlier message that got no reply is answered as a version of itself", async () => {
    const { tab, next, page, answer } = await begin(0);
    const failing = page.send("Lost");
    (await next()).refuse(400, "No good.");
    await failing;
    await answer(page.send("Next"), "A");
    expect(await answer(page.regenerate("Lost"), "B")).toEqual(["user: Lost"]);
    expect([page.shown(), (await saved(tab))[0].versions.length]).toEqual([["Lost", "B"], 2]);
  });

  test("an edit waits for no run, and one that interrupts ends the stream of the branch that it leaves", async () => {
    const { tab, next, page, answer } = await begin(1);
    const other = await open(tab);
    const sending = page.send("Slow");
    (await next()).text("Half");
    await expect.poll(page.shown).toContain("Half");
    expect(await other.edit("Q0", "Now")).toMatch(/busy/);
    await answer(other.edit("Now", "Now", { whenBusy: "interrupt" }), "B");
    expect(await sending).toBeUndefined();
    expect([page.shown(), other.shown()]).toEqual([
      ["Q0", "A0", "Slow", "Half"],
      ["Now", "B"],
    ]);
  });

  test("a page whose message was edited over another transport is told to load again", async () => {
    const { tab, next, page } = await begin(1);
    const [{ id: replaces }] = await saved(tab);
    await request(tab, "POST", "messages", { conversationId: "chat", content: "Elsewhere", replaces });
    (await next()).text("B").end();
    expect(await page.regenerate("Q0")).toMatch(/wrong_state/);
  });
});
