import { expect, onTestFinished } from "vitest";
import { seeded, startProxy } from "../../testing/index.ts";
import { record, texts } from "./support/values.ts";
import { overBothTransports, rests, shows, until } from "./support/world.ts";

const isLive = ({ connection }) => connection === "live";
const isOffline = ({ connection }) => connection === "offline";
const SEND = /^POST \/v1\/messages/;
const connections = (proxy) => proxy.requests.filter((line) => /\/v1\/(ws|events)/.test(line)).length;

overBothTransports((test) => {
  test("a reload mid-reply shows the text so far, and carries on", async ({ open, turn, model, settle }) => {
    const first = await open();
    await turn(first, "1", "one");
    first.send("2");
    const reply = (await model.next()).text("tw");
    await until(first, shows("tw"));
    first.destroy();
    const reloaded = await open(first.id);
    expect([reloaded.getState().status, ...texts(reloaded.getState())]).toEqual(["streaming", "1", "one", "2", "tw"]);
    reply.text("o").end();
    expect(texts(await until(reloaded, "idle"))).toEqual(["1", "one", "2", "two"]);
    expect(model.requests).toHaveLength(2);
    await settle(reloaded);
  });

  test("cuts at every event boundary, some overlapping, end as the uncut run does", async (world) => {
    const { open, direct, model, tools, proxy } = world;
    const chat = await open("a");
    const uncut = await direct("a");
    await chat.send("go");
    let reply = await model.next();
    const steps = [
      () => reply.reasoning("Hm"),
      () => reply.reasoning("m."),
      () => reply.text("Let me"),
      () => reply.text(" look."),
      () => reply.call({ name: "free", arguments: '{"q":' }),
      () => reply.moreArguments("1}"),
      () => reply.end(),
      async () => {
        (await tools.next()).respond("found");
        reply = await model.next();
      },
      () => reply.text("Done."),
      () => reply.end(),
    ];
    for (const [index, step] of steps.entries()) {
      const before = uncut.getState();
      proxy.cut();
      await step();
      await until(uncut, (state) => state !== before);
      if (index % 2) proxy.cut();
      await expect
        .poll(() => [isLive(chat.getState()), texts(chat.getState())])
        .toEqual([true, texts(uncut.getState())]);
    }
    await until(uncut, "idle");
    await expect.poll(chat.getState).toEqual(uncut.getState());
    expect(texts(chat.getState())).toEqual(["go", "Let me look.", "found", "Done."]);
    await world.settle(chat);
  });

  test("after a clean close, a tab reconnects unaided and shows another tab's turn", async (world) => {
    const chat = await world.open("a");
    const statuses = record(chat.connection$);
    world.proxy.closeCleanly();
    await world.turn(await world.direct("a"), "hi", "hello");
    await until(chat, shows("hello"));
    expect(statuses).toEqual(["live", "offline", "live"]);
    await world.settle(chat);
  });

  test("a phone that sleeps at token 5 of 100 wakes to all of them", async ({ open, direct, model, proxy, settle }) => {
    const chat = await open("a");
    const tokens = Array.from({ length: 100 }, (_, index) => `${index} `);
    await chat.send("count");
    const reply = (await model.next()).text(...tokens.slice(0, 5));
    await until(chat, shows("0 1 2 3 4 "));
    proxy.goOffline();
    await until(chat, isOffline);
    reply.text(...tokens.slice(5)).end();
    await until(await direct("a"), "idle");
    proxy.goOnline();
    expect(await until(chat, "idle")).toMatchObject({ error: null, messages: [{}, { content: tokens.join("") }] });
    await settle(chat);
  });

  test("after kill -9 mid-reply, no text is spliced from two attempts", async ({ open, model, restart, settle }) => {
    const chat = await open();
    const states = record(chat.state$);
    await chat.send("go");
    (await model.next()).text("abc");
    await until(chat, shows("abc"));
    await restart();
    const second = (await model.next()).text("xy");
    await until(chat, shows("xy"));
    second.text("z").end();
    expect(texts(await until(chat, "idle"))).toEqual(["go", "xyz"]);
    expect(states.map((state) => texts(state).join()).filter((text) => /abc.*x/.test(text))).toEqual([]);
    await settle(chat);
  });

  test("a send whose answer is lost makes one message and one request, across a restart too", async (world) => {
    const { open, direct, model, proxy, restart } = world;
    // Events would confirm the send, so they stay cut off while it goes another way.
    const detour = await startProxy(world.server.url);
    onTestFinished(detour.close);
    const reroute = (url) => (url.endsWith("/messages") ? `${detour.url}/v1/messages` : url);
    const chat = await open("a", { fetch: (url, init) => fetch(reroute(url), init) });
    proxy.goOffline();
    await until(chat, isOffline);
    const dropped = detour.dropAnswer(SEND).then(detour.goOffline);
    const sent = chat.send("once");
    await dropped;
    (await model.next()).text("ok").end();
    await until(await direct("a"), rests("ok"));
    await restart();
    expect(chat.getState().messages).toMatchObject([{ content: "once", delivery: "sending" }]);
    detour.goOnline();
    await sent;
    proxy.goOnline();
    expect(texts(await until(chat, "idle"))).toEqual(["once", "ok"]);
    expect(model.requests).toHaveLength(1);
    await world.settle(chat);
  });

  test("sends made during an outage arrive in order", async ({ open, model, server, restart, settle }) => {
    const chat = await open();
    await server.kill();
    await until(chat, isOffline);
    const sent = Promise.all(["a", "b", "c"].map((text) => chat.send(text)));
    expect(chat.getState().messages.map(({ delivery }) => delivery)).toEqual(["sending", "sending", "sending"]);
    model.auto((reply) => reply.text(reply.prompt.toUpperCase()).end());
    await restart();
    await sent;
    expect(texts(await until(chat, rests("C"))).join("")).toBe("aAbBcC");
    await settle(chat);
  });

  test(
    "heartbeats hold a quiet link, and missing ones cause a reconnect",
    async ({ open, model, tools, proxy, settle }) => {
      const chat = await open("a", { timeoutMs: 2000 });
      await chat.send("go");
      (await model.next()).call({ name: "slow", arguments: {} }).end();
      const call = await tools.next();
      // Nothing but time shows that nothing happens: this is more than the silence that ends a link.
      await new Promise((resolve) => setTimeout(resolve, 1500));
      expect(connections(proxy)).toBe(1);
      proxy.blackHole();
      call.respond("late");
      (await model.next()).text("Done.").end();
      await until(chat, rests("Done."));
      expect(connections(proxy)).toBeGreaterThan(1);
      await settle(chat);
    },
    { config: 'heartbeat = "300ms"' },
  );

  test("tokens that expire mid-reply are renewed", async ({ open, server, model, settle }) => {
    let issued = 0;
    const token = () => server.token("alice", ++issued < 3 ? 2 : 3600);
    const chat = await open("a", { token });
    const statuses = record(chat.connection$);
    await chat.send("go");
    const reply = await model.next();
    for (const count of [2, 3]) {
      reply.text(String(count));
      await expect.poll(() => issued).toBeGreaterThanOrEqual(count);
    }
    reply.text("!").end();
    expect(await until(chat, "idle")).toMatchObject({ error: null, messages: [{}, { content: "23!" }] });
    expect(statuses).not.toContain("unauthorized");
    await settle(chat);
  });

  test("a lasting refusal gives unauthorized and no hot loop, until there is a good token", async (world) => {
    let token = await world.server.token("alice", -120);
    const client = world.tab({ token: () => token, backoff: { initialMs: 10_000 } });
    const chat = client.conversation("a");
    await until(chat, ({ connection }) => connection === "unauthorized");
    await expect(chat.send("kept")).rejects.toMatchObject({ code: "unauthorized", status: 401 });
    expect(connections(world.proxy)).toBe(2);
    token = world.token;
    client.reconnect();
    await until(chat, ({ ready }) => ready);
    await chat.resend(chat.getState().messages[0].id);
    (await world.model.next()).text("ok").end();
    expect(texts(await until(chat, "idle"))).toEqual(["kept", "ok"]);
    await world.settle(chat);
  });

  test(
    "a cookie is enough",
    async ({ open, token, turn, settle }) => {
      const headers = { cookie: `session=${token}` };
      const chat = await open("a", {
        token: undefined,
        fetch: (url, init) => fetch(url, { ...init, headers: { ...init.headers, ...headers } }),
        WebSocket: class extends WebSocket {
          constructor(url, protocols) {
            super(url, { protocols, headers });
          }
        },
      });
      await turn(chat, "hi", "hello");
      await settle(chat);
    },
    { auth: 'cookie = "session"' },
  );

  test("a tab that was offline for seven turns sends at once, and no turn is lost", async (world) => {
    const [chat, other] = [await world.open("a"), await world.direct("a")];
    world.proxy.goOffline();
    for (let turn = 0; turn < 7; turn++) await world.turn(other, `q${turn}`, `a${turn}`);
    world.proxy.goOnline();
    await world.turn(chat, "back", "welcome");
    expect(world.model.requests[7].messages.filter(({ role }) => role !== "system")).toHaveLength(15);
    expect(chat.getState().messages).toHaveLength(16);
    await world.settle(chat);
  });

  test("a conversation deleted while a tab was offline is empty there, and can be used again", async (world) => {
    const chat = await world.open("a");
    await world.turn(chat, "hi", "hello");
    world.proxy.goOffline();
    await (await world.direct("a")).delete();
    world.proxy.goOnline();
    expect(await until(chat, ({ messages }) => !messages.length)).toMatchObject({
      ready: true,
      runId: null,
      error: null,
    });
    await world.settle(chat);
  });

  test("under seeded network faults, every message is answered once and in order", async (world) => {
    const { model, proxy } = world;
    const chat = await world.open("a");
    const random = seeded(7);
    const faults = [
      proxy.cut,
      proxy.closeCleanly,
      () => void proxy.dropAnswer(SEND),
      () => void proxy.dropAnswer(/sync/),
      () => {},
    ];
    const misbehave = () => faults[random(faults.length)]();
    model.auto((reply) => {
      reply.text("re: ");
      misbehave();
      reply.text(reply.prompt).end();
    });
    const sent = Array.from({ length: 15 }, (_, index) => `m${index}`);
    for (const text of sent) {
      const delivered = chat.send(text);
      misbehave();
      if (random() < 0.6) await delivered;
    }
    const state = await until(chat, rests("re: m14"));
    expect(texts(state)).toEqual(sent.flatMap((text) => [text, `re: ${text}`]));
    await world.settle(chat);
  });
});
