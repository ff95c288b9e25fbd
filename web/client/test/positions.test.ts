import { emptySession } from "throughline";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { seeded } from "../../testing/random.ts";
import { delta, message, saved, scripted, status } from "./support/scripted.ts";
import { deepFreeze, readStories, record, texts } from "./support/values.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());
const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
const SYNC = "POST conversations/a/sync";
const range = (from, to) => Array.from({ length: to - from }, (_, index) => message(`m${from + index}`));

async function watching(snapshot) {
  const server = scripted();
  const chat = server.client.conversation("a");
  await pass();
  server.heartbeat();
  await pass();
  if (snapshot) {
    server.requests.pop().answer();
    server.snapshot("a", snapshot);
  }
  return { server, chat };
}

test("repeats and older snapshots are dropped", async () => {
  const { server, chat } = await watching({ epoch: 2, seq: 5 });
  server.next("a", delta("one"));
  server.emit({ ...delta("one"), conversationId: "a", epoch: 2, seq: 6 });
  server.emit({ ...delta("old"), conversationId: "a", epoch: 1, seq: 7 });
  server.snapshot("a", { epoch: 2, seq: 5 });
  server.snapshot("a", { epoch: 1, seq: 90 });
  await pass();
  expect([texts(chat.getState()), server.requests]).toEqual([["one"], []]);
});

test("an unknown type advances the position and changes nothing", async () => {
  const { server, chat } = await watching({});
  const states = record(chat.state$);
  server.next("a", { type: "from_the_future" });
  expect(states).toHaveLength(1);
  server.next("a", delta("one"));
  await pass();
  expect([texts(chat.getState()), server.requests]).toEqual([["one"], []]);
});

test.each([
  ["a gap", { epoch: 1, seq: 2 }],
  ["an epoch whose snapshot was missed", { epoch: 2, seq: 1 }],
])("%s causes one sync, however many events follow", async (_, { epoch, seq }) => {
  const { server, chat } = await watching({});
  for (let more = 0; more < 500; more++) server.emit({ ...delta("x"), conversationId: "a", epoch, seq: seq + more });
  await pass(900);
  expect([texts(chat.getState()), server.lines()]).toEqual([[], [SYNC]]);
});

test("a sync whose snapshot never comes is repeated ever more slowly, until one does", async () => {
  const { server, chat } = await watching();
  server.onRequest = (request) => request.answer();
  await pass(60_000);
  const repeats = server.requests.length;
  expect(repeats).toBeGreaterThanOrEqual(6);
  expect(repeats).toBeLessThanOrEqual(12);
  server.snapshot("a");
  await pass(60_000);
  expect([chat.getState().ready, server.requests.length]).toEqual([true, repeats]);
});

test("a 404 that arrives after the conversation was made is ignored", async () => {
  const { server, chat } = await watching();
  server.snapshot("a", { messages: [message("hi")] });
  server.requests[0].refuse(404, "unknown_conversation");
  await pass();
  expect(texts(chat.getState())).toEqual(["hi"]);
});

test("a sync that is refused for good is an error, not an endless wait", async () => {
  const { server, chat } = await watching();
  server.requests[0].refuse(404, "not_found");
  await pass(60_000);
  expect(chat.getState()).toMatchObject({ status: "error", ready: false, error: { code: "not_found" } });
  expect(server.requests).toHaveLength(1);
});

test("a delta for a closed stream is dropped", async () => {
  const { server, chat } = await watching({ messages: [message("earlier", "assistant")] });
  server.next("a", delta("bad", "void"));
  server.next("a", { type: "streaming_complete", streamId: "void", completed: false, saved: false });
  server.next("a", delta("good"));
  server.next("a", delta("late", "void"));
  server.next("a", delta("late", "earlier"));
  server.next("a", delta("!"));
  expect(texts(chat.getState())).toEqual(["earlier", "good!"]);
});

test("a snapshot that says nothing new emits nothing, and one that does keeps the other messages", async () => {
  const snapshot = { messages: range(0, 3), status: "error", error: { code: "x", message: "y" } };
  const { server, chat } = await watching(snapshot);
  const states = record(chat.state$);
  server.snapshot("a", snapshot);
  expect(states).toHaveLength(1);
  server.snapshot("a", { seq: 4, messages: range(0, 4) });
  expect(states[1].messages[2]).toBe(states[0].messages[2]);
});

const openCall = [{ callId: "c", name: "t", arguments: {}, displayText: "t", status: "executing" }];
test.each([
  ["stay if they reach it", range(0, 10), range(8, 12), range(0, 12), false],
  ["go if they do not reach it", range(0, 10), range(11, 14), range(11, 14), true],
  [
    "go if a call in them was open",
    [message("m", "assistant", { toolCalls: openCall }), ...range(0, 3)],
    range(1, 4),
    range(1, 4),
    true,
  ],
])("after a snapshot, older messages %s", async (_, held, newest, expected, hasMore) => {
  const { server, chat } = await watching({ messages: held });
  server.snapshot("a", { seq: 9, messages: newest, hasMore: true });
  expect(chat.getState()).toMatchObject({ messages: expected, hasMore });
});

test("a page that a resync has overtaken is fetched again, and calls made together share it", async () => {
  const { server, chat } = await watching({ messages: range(10, 12), hasMore: true });
  const loaded = Promise.all([chat.loadOlder(), chat.loadOlder()]);
  await pass();
  server.snapshot("a", { seq: 9, messages: range(20, 22), hasMore: true });
  server.requests[0].answer({ messages: range(8, 10), hasMore: true });
  await pass();
  server.requests[1].answer({ messages: range(18, 20), hasMore: false });
  await loaded;
  expect(server.lines().map((line) => line.split("?")[1])).toEqual(["before=m10", "before=m20"]);
  expect(chat.getState()).toMatchObject({ messages: range(18, 22), hasMore: false });
});

test("an accepted message that never shows in events is let go after a fresh snapshot", async () => {
  const { server, chat } = await watching({});
  chat.send("withdrawn by another tab");
  await pass();
  server.requests[0].answer({ runId: "r" }, 202);
  await pass(2000);
  expect([chat.getState().status, server.lines()[1]]).toEqual(["loading", "GET conversations/a"]);
  server.requests[1].answer({ ...emptySession, type: "snapshot", conversationId: "a", epoch: 1, seq: 2 });
  await pass();
  expect(chat.getState()).toMatchObject({ status: "idle", messages: [] });
});

test("events confirm a send whose answer never comes, so Stop and the next send go ahead", async () => {
  const { server, chat } = await watching({});
  const statuses = record(chat.status$);
  const sent = chat.send("one", undefined, { messageId: "one" });
  chat.cancel();
  chat.send("two");
  await pass();
  server.next("a", saved(message("one")));
  server.next("a", status("running", "r1"));
  await sent;
  await pass();
  expect(server.requests.map(({ body }) => body.content ?? body.runId).sort()).toEqual(["one", "r1", "two"]);
  expect(statuses).toEqual(["idle", "loading"]);
});

test.each(Array.from({ length: 60 }, (_, seed) => seed))(
  "through drops, duplicates and reconnects, the states shown are the server's, in its order (seed %i)",
  async (seed) => {
    const stories = readStories();
    const { initial, steps } = stories[seed % stories.length];
    const random = seeded(seed);
    const { server, chat } = await watching({ ...initial });
    const truth = await watching({ ...initial });
    // A reply in progress is dated by the client that first saw it.
    const digest = ({ connection, messages, ...rest }) =>
      JSON.stringify([rest, messages.map((message) => (message.streaming ? { ...message, createdAt: 0 } : message))]);
    const history = [];
    truth.chat.state$.subscribe((state) => history.push(digest(state)));
    const states = record(chat.state$);
    const sent = [];
    const inFlight = [];
    let session = initial;
    let position = { conversationId: "a", epoch: 1, seq: 0 };
    let loss = 0.15;
    const snapshot = () => deepFreeze({ ...session, ...position, type: "snapshot" });
    const publish = (event) => {
      sent.push(event);
      if (random() >= loss) inFlight.push(event);
    };
    server.onSocket = () => queueMicrotask(() => server.heartbeat());
    server.onRequest = (request) => {
      if (random() < loss) return request.fail();
      request.answer();
      publish(snapshot());
    };

    for (const { event, changed } of steps) {
      session = { ...session, ...changed };
      position =
        event.type === "snapshot"
          ? { ...position, epoch: position.epoch + 1, seq: 0 }
          : { ...position, seq: position.seq + 1 };
      truth.server.emit({ ...event, ...position });
      publish({ ...event, ...position });
      if (random() < 0.2) inFlight.push(sent[random(sent.length)]);
      while (inFlight.length && random() < 0.7) server.emit(inFlight.shift());
      if (random() < 0.05) {
        inFlight.length = 0;
        server.drop();
      }
      await pass(random() * 1500);
    }
    // The network mends. An event that changes nothing reveals a lost last one, as the next real event would.
    loss = 0;
    position = { ...position, seq: position.seq + 1 };
    publish({ type: "custom", ...position });
    for (let round = 0; round < 3; round++) {
      await pass(15_000);
      inFlight.splice(0).forEach(server.emit);
    }

    expect(digest(chat.getState())).toEqual(digest(truth.chat.getState()));
    let reached = 0;
    for (const shown of states) {
      reached = history.indexOf(digest(shown), reached);
      expect(reached).not.toBe(-1);
    }
  },
);
