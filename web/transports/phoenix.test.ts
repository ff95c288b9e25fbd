// What is particular to Channels. The scenarios cover the chat itself.
import { expect, onTestFinished, test } from "vitest";
import { createSocket, onEvents, replyTo } from "./phoenix.ts";
import { startWorld } from "./world.ts";

const world = await startWorld('[limits]\nrequest_body = "16 KiB"\njson_depth = 8\nconnections = 3');

/** A connected socket, with all that it has received and how each of its connections ended. */
function connect(person, options = { authToken: person.token }) {
  const socket = createSocket(person, { reconnectAfterMs: () => 10, rejoinAfterMs: () => 10, ...options });
  const [frames, closes, errors] = [[], [], []];
  socket.onMessage((frame) => frames.push(frame));
  socket.onClose(({ code }) => closes.push(code));
  socket.onError(({ message }) => errors.push(message));
  socket.connect();
  onTestFinished(() => socket.disconnect());

  async function join(payload = {}) {
    const channel = socket.channel(`agent_user:${person.user}`, payload);
    const events = [];
    onEvents(channel, (event) => events.push(event));
    let joins = 0;
    await replyTo(channel.join().receive("ok", () => joins++));
    return { channel, events, joins: () => joins, push: (name, fields) => replyTo(channel.push(name, fields)) };
  }

  /** Resolves once everything that the server sent before now has arrived. */
  const drain = () => new Promise((resolve) => socket.ping(resolve));
  return { socket, frames, closes, errors, join, drain };
}

async function turn({ push, events }, conversationId = "a") {
  world.model.auto((reply) => reply.text("Hi.").end());
  const { runId } = await push("send_message", { conversationId, content: "Hello" });
  await expect.poll(() => events.at(-1)).toMatchObject({ type: "status_changed", status: "idle", runId });
}

const problemOf = (reply) =>
  reply.then(
    () => expect.unreachable("The push was accepted."),
    ({ cause }) => cause,
  );
const agentEvents = (frames) => frames.filter(({ payload }) => "seq" in payload);

test("each event is named by its type, and a push is answered with its route's body", async () => {
  const person = await world.newUser();
  const { join, frames } = connect(person);
  const joined = await join();
  await turn(joined);
  expect(agentEvents(frames).map(({ event }) => event)).toEqual(joined.events.map(({ type }) => type));
  expect(await joined.push("conversation", { conversationId: "a" })).toEqual(await world.snapshot(person, "a"));
  expect(await joined.push("me")).toMatchObject({ userId: person.user });
  expect(await joined.push("rename", { conversationId: "a", title: "Hello" })).toEqual({});
  expect(await joined.push("conversations", { limit: 1 })).toMatchObject({ conversations: [{ title: "Hello" }] });
});

test("a command may be spelt as its route is, and half of an emoji is read as U+FFFD", async () => {
  const joined = await connect(await world.newUser()).join();
  await turn(joined);
  for (const name of ["tool-results", "tool-progress"]) {
    const fields = { conversationId: "a", callId: "none", ...(name === "tool-results" && { result: 1 }) };
    expect(await problemOf(joined.push(name, fields))).toMatchObject({ code: "unknown_call" });
  }
  await joined.push("rename", { conversationId: "a", title: "a😀".slice(0, 2) });
  expect(await joined.push("conversation", { conversationId: "a" })).toMatchObject({ title: "a\ufffd" });
});

test("a user's id may hold anything, a colon and a quote too", async () => {
  const user = 'auth0|a:b "c" \\ 好';
  const person = { url: world.server.url, user, token: await world.server.token(user) };
  await turn(await connect(person).join());
});

test("another user's topic cannot be joined or pushed to, and the socket's own still can", async () => {
  const [owner, other] = [await world.newUser(), await world.newUser()];
  const { socket, join, frames, drain } = connect(other, { authToken: other.token, rejoinAfterMs: () => 60_000 });
  for (const topic of [`agent_user:${owner.user}`, `agent_user:${other.user}x`, "agent_user:*", "phoenix"]) {
    const channel = socket.channel(topic);
    expect(await problemOf(replyTo(channel.join()))).toMatchObject({ reason: "unauthorized" });
    channel.leave();
  }
  const own = await join();
  const payload = { conversationId: "b", content: "Hello" };
  socket.push({ topic: `agent_user:${owner.user}`, event: "send_message", payload, ref: "stray" });
  await turn(await connect(owner).join());
  await drain();
  expect(frames.find(({ ref }) => ref === "stray").payload).toMatchObject({
    status: "error",
    response: { reason: "unmatched topic" },
  });
  expect(agentEvents(frames)).toEqual([]);
  expect([await world.snapshot(owner, "b"), await world.snapshot(other, "b")]).toEqual([null, null]);
  await turn(own);
});

test("events flow only between a join and a leave, and again after a new join", async () => {
  const person = await world.newUser();
  const elsewhere = await connect(person).join();
  const { socket, join, frames, drain, closes } = connect(person);
  await new Promise((resolve) => socket.onOpen(resolve));
  await turn(elsewhere, "before");
  const first = await join();
  await turn(first, "joined");
  first.channel.leave();
  await expect.poll(() => frames.slice(-2).map(({ event }) => event)).toEqual(["phx_reply", "phx_close"]);
  await turn(elsewhere, "left");
  await drain();
  await turn(await join(), "rejoined");
  expect([...new Set(agentEvents(frames).map(({ payload }) => payload.conversationId))]).toEqual([
    "joined",
    "rejoined",
  ]);
  expect(closes).toEqual([]);
});

test("a second join takes the place of the first, with its own payload and no doubled event", async () => {
  const { join, frames } = connect(await world.newUser());
  const first = await join({ deltas: "merged" });
  const second = await join();
  await turn(second);
  expect([first.channel.state, second.channel.state]).toEqual(["closed", "joined"]);
  expect(first.events).toEqual([]);
  expect(agentEvents(frames)).toHaveLength(second.events.length);
  expect(second.events.slice(1).map(({ seq }) => seq)).toEqual(second.events.slice(1).map((_, index) => index + 1));
  expect(second.events.find(({ type }) => type === "streaming_delta")).not.toHaveProperty("streamingDelta");
});

test("after a lost connection the client rejoins by itself, and a sync gives what it missed", async () => {
  const next = world.playModel();
  const person = await world.newUser();
  const { push, events, joins } = await connect({ ...person, url: world.proxy.url }).join();
  await push("send_message", { conversationId: "a", content: "Hello" });
  const reply = await next();
  world.proxy.goOffline();
  reply.text("Missed.").end();
  await expect.poll(() => world.snapshot(person, "a")).toMatchObject({ status: "idle" });
  world.proxy.goOnline();
  await expect.poll(joins).toBe(2);
  const snapshot = await world.snapshot(person, "a");
  expect(snapshot.messages.at(-1).content).toBe("Missed.");
  await push("sync", { conversationId: "a" });
  await expect.poll(() => events.at(-2)).toEqual(snapshot);
});

test("heartbeats are answered, with or without a channel", async () => {
  const person = await world.newUser();
  const { frames, closes, join } = connect(person, { authToken: person.token, heartbeatIntervalMs: 1500 });
  const beats = () => frames.filter(({ topic }) => topic === "phoenix");
  // The client sends a heartbeat only once the last has been answered.
  await expect.poll(beats).not.toEqual([]);
  await join();
  await expect.poll(() => beats().length).toBeGreaterThan(1);
  for (const beat of beats())
    expect(beat).toMatchObject({ event: "phx_reply", payload: { status: "ok", response: {} } });
  expect(closes).toEqual([]);
});

test.each([
  ["an unknown command", "explode", {}, { code: "invalid_value", detail: expect.stringContaining("explode") }],
  ["a missing field", "send_message", {}, { status: 422, detail: expect.stringContaining("content") }],
  ["a payload that is no object", "send_message", ["Hello"], { code: "malformed" }],
  ["an unknown conversation", "cancel", { conversationId: "none" }, { code: "unknown_conversation" }],
])("%s gets an error reply, and the channel goes on", async (_, name, payload, problem) => {
  const joined = await connect(await world.newUser()).join();
  expect(await problemOf(joined.push(name, payload))).toMatchObject(problem);
  await turn(joined);
  expect(joined.joins()).toBe(1);
});

const nested = (depth) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);
const raw = (frame) => (socket) => socket.conn.send(frame);
const pushed = (payload) => (_, channel) => channel.push("send_message", payload).cancelTimeout();

test.each([
  ["text that is not JSON", raw("[1,"), 1007],
  ["a frame of version 1", raw('{"topic":"phoenix","event":"heartbeat","payload":{},"ref":"1"}'), 1007],
  ["a frame with too few parts", raw('["1","2","phoenix"]'), 1007],
  ["a binary push", pushed(new ArrayBuffer(4)), 1007],
  ["JSON past the depth limit", pushed({ conversationId: "big", content: "Hello", meta: nested(9) }), 1007],
  ["a frame past the size limit", pushed({ conversationId: "big", content: "x".repeat(17_000) }), 1009],
])("%s ends that connection alone, and the client recovers", async (_, send, code) => {
  const person = await world.newUser();
  const [faulty, bystander] = [connect(person), connect(person)];
  const [joined, watching] = [await faulty.join(), await bystander.join()];
  send(faulty.socket, joined.channel);
  await expect.poll(joined.joins).toBe(2);
  expect(faulty.closes).toEqual([code]);
  expect(faulty.frames.filter(({ event }) => event === "phx_error")).toHaveLength(1);
  await turn(joined);
  await expect.poll(() => watching.events).toEqual(joined.events);
  expect(bystander.closes).toEqual([]);
  expect(await world.snapshot(person, "big")).toBeNull();
});

test.each([
  ["params", (token) => ({ params: () => ({ token: token() }) })],
  ["authToken", (token) => ({ authToken: token })],
])("when the token expires, a function in %s gives the next one and the run goes on", async (_, options) => {
  const next = world.playModel();
  const person = await world.newUser();
  let token = await world.server.token(person.user, 2);
  const { join, closes, frames } = connect(
    person,
    options(() => token),
  );
  const { push, events, joins } = await join();
  token = person.token;
  await push("send_message", { conversationId: "a", content: "Hello" });
  const reply = (await next()).text("Before");
  await expect.poll(joins).toBe(2);
  expect(closes).toEqual([4401]);
  expect(frames.find(({ event }) => event === "phx_error").payload.reason).toContain("expired");
  reply.text(" and after.").end();
  await expect.poll(() => events.findLast(({ message }) => message)?.message.content).toBe("Before and after.");
});

test.each([
  ["no token", () => ({}), 401],
  ["a token that is no JWT", () => ({ authToken: "letmein" }), 401],
  ["version 1 of the protocol", ({ token }) => ({ params: { token }, vsn: "1.0.0" }), 422],
])("a socket with %s is refused at the handshake", async (_, options, status) => {
  const person = await world.newUser();
  const { errors, frames } = connect(person, options(person));
  await expect.poll(() => errors[0]).toContain(`response: ${status}`);
  expect(frames).toEqual([]);
});

test("a socket past the user's limit is refused until another has closed", async () => {
  const person = await world.newUser();
  const held = [connect(person), connect(person), connect(person)];
  await Promise.all(held.map(({ join }) => join()));
  const extra = connect(person);
  const joining = extra.join();
  await expect.poll(() => extra.errors[0]).toContain("response: 429");
  held[0].socket.disconnect();
  await turn(await joining);
});
