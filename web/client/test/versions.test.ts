import { expect, test } from "vitest";
import { seeded } from "../../testing/index.ts";
import { record, texts } from "./support/values.ts";
import { overBothTransports, rests, shows, startWorld, until } from "./support/world.ts";

overBothTransports((test) => {
  test("an edit shows at once and keeps the old branch, and every tab steps between the two", async (world) => {
    const { open, model, tools } = world;
    const [chat, other] = [await open("a"), await open("a")];
    tools.auto("free", "done");
    chat.send("one", { page: 1 });
    (await model.next()).call({ name: "free", arguments: {} }).end();
    (await model.next()).text("1").end();
    const [first] = (await until(chat, rests("1"))).messages;

    const statuses = record(chat.status$);
    chat.edit(first.id, "uno");
    expect(chat.getState().messages.at(-1)).toMatchObject({ content: "uno", delivery: "sending", replaces: first.id });
    const reply = await model.next();
    expect(reply.request.messages.slice(1).map(({ content }) => content)).toEqual(["uno"]);
    reply.text("I").end();
    const [edited] = (await until(chat, rests("I"))).messages;
    expect(statuses).toEqual(["idle", "loading", "streaming", "idle"]);
    expect(edited).toMatchObject({ meta: { page: 1 }, versions: [first.id, edited.id] });
    expect(texts(await until(other, rests("I")))).toEqual(["uno", "I"]);

    await world.restart();
    await other.selectVersion(first.id);
    for (const tab of [chat, other]) expect(texts(await until(tab, rests("1")))).toEqual(["one", "", "done", "1"]);
    expect([tools.requests.length, model.requests.length]).toEqual([1, 3]);
    const bob = await open("a", { token: await world.server.token("bob") });
    await expect(bob.selectVersion(edited.id)).rejects.toMatchObject({ code: "unknown_conversation" });
    await world.settle(chat);
  });

  test("an earlier reply is regenerated, after stopping the run in progress", async (world) => {
    const chat = await world.open("a");
    await world.turn(chat, "one", "1");
    const old = chat.getState().messages[1];
    chat.send("two");
    const second = (await world.model.next()).text("2");
    await until(chat, shows("2"));
    await chat.regenerate(old.id);
    await second.closed;
    (await world.model.next()).text("I").end();
    const state = await until(chat, rests("I"));
    expect([texts(state), state.messages[1].versions]).toEqual([
      ["one", "I"],
      [old.id, state.messages[1].id],
    ]);
    await chat.selectVersion(old.id);
    expect(texts(await until(chat, shows("2")))).toEqual(["one", "1", "two", "2"]);
    await world.settle(chat);
  });

  test("an edit during a run is refused with its text kept, unless it interrupts", async (world) => {
    const chat = await world.open("a");
    chat.send("one");
    const reply = (await world.model.next()).text("1");
    const [{ id }] = (await until(chat, shows("1"))).messages;
    await expect(chat.edit(id, "uno")).rejects.toMatchObject({ code: "busy" });
    const failed = chat.getState().messages.at(-1);
    expect(failed).toMatchObject({ content: "uno", delivery: "failed" });
    chat.discard(failed.id);
    await chat.edit(id, "eins", { whenBusy: "interrupt" });
    await reply.closed;
    (await world.model.next()).text("I").end();
    expect(texts(await until(chat, rests("I")))).toEqual(["eins", "I"]);
    await world.settle(chat);
  });
});

/** Two branches of 70 turns after 30 that they share, with the second shown. */
async function forked() {
  const world = await startWorld("websocket");
  const writer = await world.direct("a");
  for (let turn = 0; turn < 100; turn++) await world.turn(writer, `q${turn}`, `a${turn}`);
  const old = writer.getState();
  writer.edit(old.messages[60].id, "edited");
  (await world.model.next()).text("again").end();
  await until(writer, rests("again"));
  for (let turn = 31; turn < 100; turn++) await world.turn(writer, `Q${turn}`, `A${turn}`);
  while (writer.getState().hasMore) await writer.loadOlder();
  const branches = [old, writer.getState()].map((state) => ({ id: state.messages[60].id, texts: texts(state) }));
  return { world, writer, branches };
}

test("whenever pages and steps between long branches cross, a tab holds the end of one branch", async () => {
  const { world, writer, branches } = await forked();
  let gate = async (answer) => answer();
  const chat = await world.open("a", {
    fetch: (url, init) => (url.includes("/messages") ? gate(() => fetch(url, init)) : fetch(url, init)),
  });
  const random = seeded(8);
  let shown = 1;
  async function step(isHeard = true) {
    shown = 1 - shown;
    await writer.selectVersion(branches[shown].id);
    if (isHeard) await until(chat, shows(branches[shown].texts.at(-1)));
  }
  const crossings = {
    none: (answer) => answer(),
    "a step before the server answers": (answer) => step().then(answer),
    "a step before the answer arrives": (answer) => answer().finally(step),
    "a step there and back": (answer) => step().then(answer).finally(step),
    async "a step in an outage"(answer) {
      const response = await answer();
      world.proxy.goOffline();
      await step(false);
      world.proxy.goOnline();
      return response;
    },
  };
  const seen = new Set();
  for (let round = 0; round < 40; round++) {
    const [name, crossing] = Object.entries(crossings)[random() < 0.5 ? 0 : 1 + Math.floor(random() * 4)];
    gate = (answer) => {
      gate = crossings.none;
      seen.add(name);
      return crossing(answer);
    };
    await (chat.getState().hasMore ? chat.loadOlder() : step());
    const expected = branches[shown].texts;
    const state = await until(chat, (state) => state.connection === "live" && shows(expected.at(-1))(state));
    expect(texts(state), name).toEqual(expected.slice(-state.messages.length));
    expect(state.hasMore).toBe(state.messages.length < expected.length);
  }
  expect(seen.size).toBe(5);
}, 120_000);

test("older pages stay when the branch changes after them", async () => {
  const world = await startWorld("sse");
  const chat = await world.open("a");
  for (let turn = 0; turn < 40; turn++) await world.turn(chat, `q${turn}`, `a${turn}`);
  const before = chat.getState().messages;
  chat.edit(before[76].id, "edited");
  (await world.model.next()).text("again").end();
  const { messages, hasMore } = await until(chat, rests("again"));
  expect([messages.length, hasMore]).toEqual([78, false]);
  expect(messages.slice(0, 76).every((message, index) => message === before[index])).toBe(true);
});
