import { ThroughlineError } from "throughline";
import { expect } from "vitest";
import { record, texts } from "./support/values.ts";
import { overBothTransports, rests, shows, until } from "./support/world.ts";

overBothTransports((test) => {
  test("a message shows at once, and the saved one and the reply keep their ids", async (world) => {
    const client = world.tab();
    const chat = client.conversation();
    const [statuses, states, events] = [chat.status$, chat.state$, client.events$].map(record);
    chat.send("  ");
    chat.send("  你好 🌍 ", { page: 1 });
    const [shown] = chat.getState().messages;
    expect(shown).toMatchObject({ role: "user", content: "你好 🌍", meta: { page: 1 }, delivery: "sending" });
    const reply = (await world.model.next()).reasoning("Hm.").text("世界 🌍");
    const streamed = (await until(chat, shows("世界 🌍"))).messages[1];
    expect(streamed).toMatchObject({ streaming: true, reasoning: "Hm." });
    reply.end({ inputTokens: 7, outputTokens: 3 });
    const { messages, usage } = await until(chat, "idle");
    expect(messages).toMatchObject([
      { id: shown.id, meta: { page: 1 } },
      { id: streamed.id, finish: "stop" },
    ]);
    expect(messages.some(({ delivery, streaming }) => delivery || streaming)).toBe(false);
    expect(usage).toEqual({ inputTokens: 7, outputTokens: 3 });
    expect(statuses).toEqual(["idle", "loading", "streaming", "idle"]);
    const counts = states.map((state) => state.messages.length);
    expect(counts).toEqual(counts.toSorted());
    expect(events[0]).toMatchObject({ type: "snapshot", conversationId: chat.id, messages: [] });
    expect(await client.me()).toMatchObject({ userId: "alice", agents: ["default"] });
    await world.settle(chat);
  });

  test("the queue shows in all tabs, survives a reload, and is answered in order", async ({ open, model, settle }) => {
    const [chat, other] = [await open("a"), await open("a")];
    const queue = ({ queued }) => queued.map(({ message }) => message.content).join("");
    await chat.send("A");
    const reply = (await model.next()).text("a");
    await Promise.all(["B", "X", "C"].map((text) => chat.send(text)));
    await other.withdraw((await until(other, (state) => queue(state) === "BXC")).queued[1].runId);
    expect(queue((await open("a")).getState())).toBe("BC");
    expect(texts(await until(chat, (state) => queue(state) === "BC"))).toEqual(["A", "a"]);
    model.auto((next) => next.text(next.prompt.toLowerCase()).end());
    reply.end();
    chat.send("D");
    expect(texts(await until(chat, rests("d"))).join("")).toBe("AaBbCcDd");
    await settle(chat);
  });

  test("a refused send keeps its text, and can be sent again or discarded", async ({ open, model, settle }) => {
    const chat = await open();
    await chat.send("first");
    const reply = await model.next();
    // Its promise is ignored: an unhandled rejection would fail the suite.
    chat.send("ignored", undefined, { whenBusy: "reject" });
    const refusal = await chat.send("kept", undefined, { whenBusy: "reject" }).catch((error) => error);
    expect(refusal).toBeInstanceOf(ThroughlineError);
    expect(refusal).toMatchObject({ code: "busy", status: 409 });
    const { messages, error } = await until(chat, ({ runId }) => runId);
    expect([error, messages[2].refusal, messages[2].delivery]).toEqual([refusal, refusal, "failed"]);
    reply.text("one").end();
    expect(texts(await until(chat, "idle"))).toEqual(["first", "one", "ignored", "kept"]);
    chat.discard(messages[1].id);
    await chat.resend(messages[2].id);
    (await model.next()).text("two").end();
    expect(texts(await until(chat, "idle"))).toEqual(["first", "one", "kept", "two"]);
    await settle(chat);
  });

  test("every kind of refused send ends as an error with the text kept, also after leaving", async (world) => {
    const client = world.tab();
    let chat = client.conversation("a");
    await chat.send("hi", undefined, { messageId: "taken" });
    (await world.model.next()).text("hello").end();
    await until(chat, "idle");
    const circular = {};
    circular.self = circular;
    const sends = [
      ["invalid_value", "no agent", undefined, { agent: "nobody" }],
      ["malformed", "circular", circular],
      ["too_large", "x".repeat(5 << 20)],
      ["message_id_reused", "other text", undefined, { messageId: "taken" }],
    ];
    for (const [code, ...args] of sends) {
      await expect(chat.send(...args)).rejects.toMatchObject({ code });
      expect(chat.getState()).toMatchObject({ status: "error", error: { code } });
    }
    chat.destroy();
    await Promise.resolve();
    chat = client.conversation("a");
    const failed = (await until(chat, ({ ready }) => ready)).messages.slice(2);
    expect(failed.map(({ content }) => content.length)).toEqual(sends.map(([, text]) => text.length));
    for (const { id } of failed.slice(0, 3)) chat.discard(id);
    await chat.resend(failed[3].id);
    (await world.model.next()).text("fine").end();
    expect(texts(await until(chat, "idle"))).toEqual(["hi", "hello", "other text", "fine"]);
    await world.settle(chat);
  });

  test("an id that cannot exist reaches no other route, and a send to it says why", async ({ open }) => {
    const chat = await open("../me?");
    await expect(chat.send("hi")).rejects.toMatchObject({ message: expect.stringContaining("conversationId") });
    await expect(chat.rename("title")).rejects.toMatchObject({ code: "unknown_conversation" });
  });

  test("a failed run is a typed error, and retry replaces its reply", async ({ open, model, settle }) => {
    const chat = await open();
    await chat.retryLast();
    await chat.send("hi");
    (await model.next())
      .text("Hel")
      .event({ error: { message: "overloaded" } })
      .hangUp();
    const failed = await until(chat, "error");
    expect(failed.error).toBeInstanceOf(ThroughlineError);
    expect(failed).toMatchObject({ error: { status: 0 }, messages: [{}, { content: "Hel", finish: "error" }] });
    const statuses = record(chat.status$);
    chat.retryLast();
    expect(chat.getState()).toMatchObject({ status: "loading", error: null });
    (await model.next()).text("Hello").end();
    expect(texts(await until(chat, "idle"))).toEqual(["hi", "Hello"]);
    expect(statuses).toEqual(["error", "loading", "streaming", "idle"]);
    await settle(chat);
  });

  test("retry during a reply stops it first", async ({ open, model, settle }) => {
    const chat = await open();
    chat.send("hi");
    const first = (await model.next()).text("Hel");
    await until(chat, shows("Hel"));
    await chat.retryLast();
    await first.closed;
    (await model.next()).text("Hey").end();
    expect(texts(await until(chat, "idle"))).toEqual(["hi", "Hey"]);
    await settle(chat);
  });

  test(
    "when the server retries the model, every tab ends on the good text alone",
    async ({ open, model, settle }) => {
      const tabs = [await open("a"), await open("a")];
      await tabs[0].send("hi");
      const bad = (await model.next()).text("bad");
      await until(tabs[1], shows("bad"));
      bad.event({ error: { type: "overloaded_error", code: 503, message: "Overloaded" } }).hangUp();
      (await model.next()).text("good").end();
      for (const chat of tabs) expect(texts(await until(chat, "idle"))).toEqual(["hi", "good"]);
      await settle(tabs[1]);
    },
    { retries: 1 },
  );

  test("leaving is not Stop, and another tab's Stop keeps the text for the model", async (world) => {
    const client = world.tab();
    await client.conversation("a").send("go");
    client.close();
    const reply = (await world.model.next()).text("Step 1. Step");
    const other = await world.open("a");
    await until(other, shows("Step 1. Step"));
    expect(reply.isOpen).toBe(true);
    await other.cancel();
    await reply.closed;
    const reloaded = await world.open("a");
    expect(reloaded.getState()).toMatchObject({ status: "cancelled", messages: [{}, { finish: "cancelled" }] });
    await world.turn(reloaded, "go on", "2.");
    expect(JSON.stringify(world.model.requests[1])).toContain("Step 1. Step");
    await world.settle(reloaded);
  });

  test("Stop before a send or a retry is acknowledged stops the run that it starts", async (world) => {
    const chat = await world.open();
    world.model.auto(() => {});
    for (const [request, start] of [
      [/messages/, () => chat.send("go")],
      [/retry/, chat.retryLast],
    ]) {
      const before = chat.getState().runId;
      const held = world.proxy.holdRequest(request);
      start();
      const release = await held;
      const stopped = chat.cancel();
      release();
      await stopped;
      expect((await until(chat, "cancelled")).runId).not.toBe(before);
    }
    await world.settle(chat);
  });

  test("Stop and retry work on a conversation whose first snapshot has not come", async (world) => {
    const { model } = world;
    const unopened = () => world.tab().conversation("a", { lazy: true });
    // With nothing to stop or retry, neither is refused.
    await Promise.all([unopened().cancel(), unopened().retryLast()]);
    const chat = await world.direct("a");
    await chat.send("one");
    const first = (await model.next()).text("1");
    await until(chat, shows("1"));
    const other = unopened();
    await Promise.all([other.cancel(), other.send("two")]);
    await first.closed;
    (await model.next()).text("bad").end();
    await until(chat, rests("bad"));
    await unopened().retryLast();
    (await model.next()).text("2").end();
    expect(texts(await until(chat, shows("2")))).toEqual(["one", "1", "two", "2"]);
    await world.settle(chat);
  });

  test("a stale tab's Stop leaves the newer run alone", async ({ open, direct, model, proxy, settle }) => {
    const [stale, other] = [await open("a"), await direct("a")];
    await other.send("one");
    const first = (await model.next()).text("1");
    await until(stale, shows("1"));
    proxy.goOffline();
    first.end();
    await other.send("two");
    const second = (await model.next()).text("2");
    const stopped = stale.cancel();
    proxy.goOnline();
    await stopped;
    second.text("2").end();
    expect(texts(await until(stale, "idle"))).toEqual(["one", "1", "two", "22"]);
    await settle(stale);
  });

  test("destroy completes one handle, and its send is still delivered", async ({ tab, model, settle }) => {
    const client = tab();
    const [chat, twin] = [client.conversation("a"), client.conversation("a")];
    const states = record(chat.state$);
    chat.send("hi");
    expect(texts(twin.getState())).toEqual(["hi"]);
    chat.destroy();
    chat.send("ignored");
    (await model.next()).text("hello").end();
    expect(texts(await until(twin, "idle"))).toEqual(["hi", "hello"]);
    expect([states.completed, texts(chat.getState())]).toEqual([true, ["hi"]]);
    await settle(twin);
  });

  test("commands keep their order, and a delete during a run empties every tab", async ({ open, model, settle }) => {
    const [chat, other] = [await open("a"), await open("a")];
    chat.send("hi");
    await chat.rename("Greeting");
    await expect(chat.notify("nobody", {})).rejects.toMatchObject({ code: "invalid_value" });
    await chat.notify("ask_user", { page: 2 });
    const reply = (await model.next()).text("Hel");
    await until(other, (state) => state.title === "Greeting" && shows("Hel")(state));
    await chat.delete();
    await reply.closed;
    await chat.delete();
    expect(await until(other, "idle")).toMatchObject({ messages: [], title: null });
    await settle(other);
  });

  test("another user's conversation of the same id shows and changes nothing", async (world) => {
    const chat = await world.open("a");
    await world.turn(chat, "secret", "kept");
    const bob = await world.open("a", { token: await world.server.token("bob") });
    await expect(bob.rename("mine")).rejects.toMatchObject({ code: "unknown_conversation" });
    await bob.delete();
    await world.settle(chat);
    expect([texts(bob.getState()), texts(chat.getState())[0]]).toEqual([[], "secret"]);
  });
});
