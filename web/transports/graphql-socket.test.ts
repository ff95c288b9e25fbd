// `graphql-transport-ws`, frame by frame and through `graphql-ws`.
import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { allEvents, openSocket, operationFor, withoutNulls } from "./graphql.ts";
import { overWebSocket } from "./wires.ts";
import { COOKIE, startWorld } from "./world.ts";

const world = await startWorld(`heartbeat = "300ms"
[limits]
request_body = "64 KiB"
connections = 3
connection_buffer = "256 KiB"
graphql_subscriptions = 2
graphql_waiting = 4
graphql_init_timeout = "2s"`);

const on = (member, fields) => `subscription { event: subscribeAgentEvents { ... on ${member} { ${fields} } } }`;
const STATUS = on("AgentStatusChangedEvent", "status");
const init = (payload) => ({ type: "connection_init", payload });
const subscribe = (id, query, variables) => ({ type: "subscribe", id, payload: { query, variables } });

async function dial({ protocols = ["graphql-transport-ws"], headers } = {}) {
  const socket = new WebSocket(`${world.server.url}/v1/graphql`, protocols, { headers });
  const frames = [];
  socket.on("message", (data) => frames.push(JSON.parse(data)));
  const closed = new Promise((resolve) => socket.on("close", resolve));
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  const send = (...all) => all.map((frame) => socket.send(typeof frame === "string" ? frame : JSON.stringify(frame)));
  const of = (id) => frames.filter((frame) => frame.id === id);
  const events = (id) => of(id).flatMap(({ payload }) => Object.values(payload.data));
  const count = (type) => frames.filter((frame) => frame.type === type).length;
  /** Resolves once the server has taken all that was sent, and all that it sent before then has arrived. */
  async function drain() {
    const pongs = count("pong");
    send({ type: "ping" });
    await expect.poll(() => count("pong")).toBe(pongs + 1);
  }
  return { socket, frames, closed, send, of, events, count, drain };
}

async function connect({ token }, ...frames) {
  const connection = await dial();
  connection.send(init({ token }), ...frames);
  await connection.drain();
  return connection;
}

const hello = (id = "send") => subscribe(id, operationFor("send_message"), { conversationId: "a", content: "Hello" });

async function turn(connection, id) {
  world.model.auto((reply) => reply.text("Hi.").end());
  const before = connection.events(id).length;
  connection.send(hello());
  await expect.poll(() => connection.events(id).slice(before)).toContainEqual({ status: "idle" });
}

describe("connecting", () => {
  test.each([
    ["a header", (token) => ({ authorization: `Bearer ${token}` })],
    ["a cookie", (token) => ({ cookie: `${COOKIE}=${token}` })],
  ])("the token may be in %s, and the acknowledgement comes first", async (_, headers) => {
    const { token, user } = await world.newUser();
    const { send, frames } = await dial({ headers: headers(token) });
    send({ type: "connection_init" }, subscribe('"1"', "{ me { userId } }"));
    await expect
      .poll(() => frames.filter(({ type }) => type !== "ping"))
      .toEqual([
        { type: "connection_ack" },
        { id: '"1"', type: "next", payload: { data: { me: { userId: user } } } },
        { id: '"1"', type: "complete" },
      ]);
  });

  test.each([
    ["no token", [init({})], 4403],
    ["a token that is no JWT", [init({ token: "letmein" })], 4403],
    ["an operation before the token", [subscribe("1", STATUS)], 4401],
    ["text that is not JSON", ["{"], 4400],
    ["a frame past the size limit", [init({ token: "x".repeat(70_000) })], 1009],
    ["a frame so large that it is still being sent", ["x".repeat(16 << 20)], 1009],
    ["silence", [], 4408],
  ])("%s ends it with the protocol's code", async (_, sent, code) => {
    const { send, closed, frames } = await dial();
    send(...sent);
    expect([await closed, frames]).toEqual([code, []]);
  });

  test("a socket that does not offer the subprotocol is closed", async () => {
    expect(await (await dial({ protocols: [] })).closed).toBe(4406);
  });

  test("sockets with no token make way for newer ones, oldest first, and known users keep their place", async () => {
    const person = await world.newUser();
    const known = await connect(person, subscribe("s", STATUS));
    const waiting = [];
    for (let count = 0; count < 4; count++) waiting.push(await dial());
    await connect(person);
    expect(await Promise.all(waiting.map(({ closed }) => closed))).toEqual([1006, 4408, 4408, 4408]);
    await turn(known, "s");
  });

  test("a socket counts against the user's connections, with a code that graphql-ws retries", async () => {
    const person = await world.newUser();
    const held = [await connect(person), await connect(person), await connect(person)];
    const closes = [];
    const retry = { retryAttempts: 1000, retryWait: async () => {}, on: { closed: ({ code }) => closes.push(code) } };
    const opening = openSocket(person, retry);
    await expect.poll(() => closes[0]).toBe(1013);
    held[0].socket.close();
    await (await opening).dispose();
  });

  test("the server pings, and answers pings even before the token", async () => {
    const { send, drain, count } = await dial();
    await drain();
    send(init({ token: (await world.newUser()).token }), { type: "pong", payload: {} });
    await expect.poll(() => count("ping")).toBeGreaterThan(1);
  });

  test("a pong has its ping's payload", async () => {
    const { send, frames } = await dial();
    const ping = (sent) => ({ type: "ping", payload: { sent } });
    send(ping(1), init({ token: (await world.newUser()).token }), ping(2));
    const pongs = () => frames.filter(({ type }) => type === "pong").map(({ payload }) => payload);
    await expect.poll(pongs).toEqual([{ sent: 1 }, { sent: 2 }]);
  });

  test("when the token expires, graphql-ws asks for the next one and subscribes again", async () => {
    const person = await world.newUser();
    const tokens = [await world.server.token(person.user, 2), person.token];
    const [closes, statuses] = [[], []];
    const client = await openSocket(person, {
      connectionParams: () => ({ token: tokens.shift() }),
      retryAttempts: 5,
      retryWait: async () => {},
      on: { closed: ({ code }) => closes.push(code) },
    });
    onTestFinished(client.dispose);
    client.subscribe({ query: STATUS }, { next: ({ data }) => statuses.push(data.event.status), complete() {} });
    await new Promise((resolve) => client.on("connected", resolve));
    world.model.auto((reply) => reply.text("Hi.").end());
    await client.iterate(hello().payload).next();
    await expect.poll(() => statuses.at(-1)).toBe("idle");
    expect(closes).toEqual([4403]);
  });
});

describe("operations", () => {
  test.each([
    ["a second init", init({}), 4429],
    ["an id that is in use", subscribe("s", "{ __typename }"), 4409],
    ["an unknown type", { type: "start", id: "1" }, 4400],
    ["no id", subscribe(undefined, STATUS), 4400],
    ["a huge id", subscribe("x".repeat(257), STATUS), 4400],
    ["no query", subscribe("1"), 4400],
  ])("%s ends that connection alone", async (_, frame, code) => {
    const person = await world.newUser();
    const faulty = await connect(person, subscribe("s", STATUS));
    const bystander = await connect(person, subscribe("s", STATUS));
    faulty.send(frame);
    expect(await faulty.closed).toBe(code);
    await turn(bystander, "s");
  });

  test.each([
    ["an unknown field", on("AgentUsageEvent", "text"), "invalid_value"],
    [
      "two roots",
      "subscription { a: subscribeAgentEvents { __typename } b: subscribeAgentEvents { __typename } }",
      "invalid_value",
    ],
    ["one key for two fields", on("AgentEvent", "a: seq ... on AgentUsageEvent { a: epoch }"), "invalid_value"],
    ["too many aliases", on("AgentEvent", "seq a: seq b: seq c: seq d: seq"), "too_large"],
  ])("a subscription with %s gets an error, and its id is free again", async (_, query, code) => {
    const connection = await connect(await world.newUser(), subscribe("s", query));
    expect(connection.frames.splice(0).filter(({ id }) => id)).toMatchObject([
      { type: "error", payload: [{ extensions: { code } }] },
    ]);
    connection.send(subscribe("s", STATUS));
    await turn(connection, "s");
  });

  test("a socket holds a limited number of subscriptions, and completing one stops it and makes room", async () => {
    const connection = await connect(await world.newUser(), ...["1", "2", "3"].map((id) => subscribe(id, STATUS)));
    expect(connection.of("3")).toMatchObject([{ payload: [{ extensions: { code: "limit_reached", status: 429 } }] }]);
    connection.send({ type: "complete", id: "1" }, { type: "complete", id: "unknown" }, subscribe("4", STATUS));
    await turn(connection, "4");
    expect([connection.of("1"), connection.events("2")]).toEqual([[], connection.events("4")]);
  });
});

describe("events", () => {
  const DELTA = "AgentStreamingDeltaEvent";

  test("they are the JSON protocol's, with toolApproval added, and only the merged reply is repeated", async () => {
    const next = world.playModel();
    const person = await world.newUser();
    const plain = [];
    onTestFinished((await overWebSocket(person)((event) => plain.push(event))).close);
    const merged = on(DELTA, "text streamingDelta { content toolCalls { name status } }");
    const { events, send, drain } = await connect(person, subscribe("all", allEvents("plain")), subscribe("m", merged));
    send(hello());
    (await next())
      .reasoning("Hm.")
      .text("One", " two.")
      .call({ name: "pay", arguments: { amount: 1 } })
      .end();
    await expect.poll(() => plain.at(-1)?.status === "interrupted" && plain.at(-1).pendingTools).toHaveLength(1);
    await drain();

    expect(withoutNulls(events("all").map(({ toolApproval: _, ...rest }) => rest))).toEqual(withoutNulls(plain));
    expect(events("all")[0].toolApproval).toBeNull();
    expect(events("all").at(-1).toolApproval).toEqual({ tools: plain.at(-1).pendingTools });
    expect(events("m").findLast(({ streamingDelta }) => streamingDelta)).toEqual({
      text: null,
      streamingDelta: { content: "One two.", toolCalls: [{ name: "pay", status: "interrupted" }] },
    });
  });

  /** Has the model write to a paused socket, a piece at a time, as fast as a second socket reads. */
  async function stall(fields, pieces, piece) {
    const next = world.playModel();
    const person = await world.newUser();
    const slow = await connect(person, subscribe("s", on(DELTA, fields)));
    const pace = await connect(person, subscribe("s", on(DELTA, "seq")), hello());
    const reply = await next();
    slow.socket.pause();
    for (let count = 1; count <= pieces; count++) {
      reply.text(piece(count));
      while (pace.events("s").filter(({ seq }) => seq).length < count) await once(pace.socket, "message");
    }
    slow.socket.resume();
    return { slow, person, reply };
  }

  test("a slow subscriber gets the latest merged reply, and not each step", async () => {
    const piece = (count) => (count === 1 ? "x".repeat(1 << 20) : "y");
    const { slow } = await stall("text fromSeq streamingDelta { content }", 60, piece);
    const deltas = () => slow.events("s").filter(({ text }) => text);
    await expect.poll(() => deltas().at(-1)?.streamingDelta.content.length).toBe((1 << 20) + 59);
    const joined = deltas().map(({ text }) => text);
    expect(joined.join("") === deltas().at(-1).streamingDelta.content).toBe(true);
    expect(deltas().length).toBeLessThan(30);
    expect(deltas().at(-1).fromSeq).not.toBeNull();
  });

  test("one that falls too far behind is told to try again, and a sync gives it the whole reply", async () => {
    const { slow, person } = await stall("text a: text b: text c: text", 60, () => "x".repeat(100_000));
    expect(await slow.closed).toBe(1013);
    const { events } = await connect(
      person,
      subscribe("s", on("AgentSnapshotEvent", "streaming { content }")),
      subscribe("sync", operationFor("sync"), { conversationId: "a" }),
    );
    await expect.poll(() => events("s")[0]?.streaming.content.length).toBe(6_000_000);
  });
});
