import { expect, test } from "vitest";
import { record } from "./support/values.ts";
import { overBothTransports, shows, startWorld, until } from "./support/world.ts";

const ids = ({ conversations }) => conversations.map(({ id }) => id);

test("5,000 messages page backwards during a reply and across a resync, with no gaps or repeats", async () => {
  const world = await startWorld("websocket");
  const { model, proxy } = world;
  const writer = world.tab({ url: world.server.url });
  await writer.conversation("a").send("go");
  writer.close();
  // Each call's result is a message, which is far quicker than 2,500 turns.
  for (let step = 0; step < 20; step++) {
    const calls = await model.next();
    for (let call = 0; call < 249; call++) calls.call({ name: "unknown", arguments: {} });
    calls.end();
  }
  const reply = await model.next();
  const chat = await world.open("a");
  expect([chat.getState().messages.length, chat.getState().hasMore]).toEqual([50, true]);
  const page = chat.loadOlder();
  reply.text("so");
  await page;
  proxy.cut();
  reply.text(" far");
  expect((await until(chat, shows("so far"))).messages).toHaveLength(101);
  while (chat.getState().hasMore) {
    reply.text(".");
    await chat.loadOlder();
  }
  reply.end();
  const { messages } = await until(chat, "idle");
  expect([messages.length, messages.at(-1).content]).toEqual([5002, `so far${".".repeat(99)}`]);
  // The calls, in the order of their replies, name every result in its order.
  const calls = messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ callId }) => callId));
  expect(messages.flatMap(({ callId }) => callId ?? [])).toEqual(calls);
  expect(new Set(calls).size).toBe(20 * 249);
  await world.turn(chat, "One more?", "Still here.");
}, 180_000);

overBothTransports((test) => {
  test("the list's delete does not overtake a send, which would bring the conversation back", async (world) => {
    const client = world.tab();
    const chat = client.conversation("a");
    await world.turn(chat, "one", "1");
    world.model.auto(() => {});
    const held = world.proxy.holdRequest(/POST \/v1\/messages/);
    const sent = chat.send("two");
    const release = await held;
    const deleted = client.conversations().delete("a");
    await client.me();
    release();
    await Promise.all([sent, deleted]);
    expect((await world.direct("a")).getState().messages).toEqual([]);
  });

  test("the list follows sends, statuses, renames and deletes from any tab", async (world) => {
    const list = world.tab().conversations();
    record(list.state$);
    expect(await until(list, ({ ready }) => ready)).toMatchObject({ conversations: [], hasMore: false });
    const [a, b] = [await world.direct("a"), await world.direct("b")];
    await world.turn(a, "first  of\na", "ok");
    await world.turn(b, "first of b", "ok");
    await a.send("again");
    const reply = await world.model.next();
    const running = await until(
      list,
      ({ conversations: [top, next] }) => next && top.id === "a" && top.status === "running",
    );
    expect(running.conversations).toMatchObject([
      { preview: "first of a", title: null },
      { id: "b", status: "idle" },
    ]);
    reply.text("ok").end();
    await b.rename("Bee");
    await list.rename("a", " Ay ");
    await expect(list.rename("a", "")).rejects.toMatchObject({ code: "invalid_value" });
    expect(list.getState().error.code).toBe("invalid_value");
    await until(a, "idle");
    const fresh = await until(world.tab().conversations(), ({ ready }) => ready);
    await expect.poll(() => list.getState().conversations).toEqual(fresh.conversations);
    expect(fresh.conversations.map(({ title }) => title)).toEqual(["Ay", "Bee"]);
    await list.delete("a");
    expect([ids(list.getState()), list.getState().error]).toEqual([["b"], null]);
    await b.delete();
    await until(list, (state) => !ids(state).length);
  });

  test("the list pages, and after an outage holds as much as before, brought up to date", async (world) => {
    const writer = world.tab({ url: world.server.url });
    const chats = Array.from({ length: 110 }, (_, index) => writer.conversation(`c${index}`, { lazy: true }));
    for (const chat of chats) await world.turn(chat, "hi", "ok");
    const list = world.tab().conversations();
    record(list.state$);
    expect(ids(await until(list, ({ ready }) => ready))).toHaveLength(50);
    await world.turn(chats[0], "up from the last page", "ok");
    await until(list, (state) => ids(state)[0] === "c0");
    await list.loadMore();
    world.proxy.goOffline();
    await chats[109].delete();
    await world.turn(chats[1], "up while offline", "ok");
    world.proxy.goOnline();
    expect(await until(list, (state) => ids(state)[0] === "c1")).toMatchObject({
      hasMore: true,
      conversations: { length: 100 },
    });
    await list.loadMore();
    expect(list.getState().hasMore).toBe(false);
    expect(ids(list.getState()).sort()).toEqual(
      chats
        .slice(0, 109)
        .map(({ id }) => id)
        .sort(),
    );
  });
});
