// What one new user does in a long run, from arriving to leaving. Each visit checks its outcome.
import { equal, rejects } from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { bearer, jwt, newTally, open } from "./clients.mjs";
import { openSocket, TRANSPORTS } from "./transports.mjs";
import { openSession } from "./wide/session.mjs";

/**
 * @typedef {import("./async.mjs").Defer} Defer
 * @typedef {(defer: Defer, server: import("./clients.mjs").Server, user: string) => Promise<unknown>} Visit
 */

const SHORT = "tokens=20 gap=10";
const LONG = "tokens=40 gap=50";
const CALLS = "tokens=20 gap=0 calls=1";
/** How long an abandoned connection stays open on this side. */
const SILENCE_MS = 8000;

/** @type {(connect: import("./clients.mjs").Connect) => Visit} */
const chat = (connect) => async (defer, server, user) => {
  const { turn, close } = await connect(server, user, newTally());
  defer(close);
  await turn(SHORT);
  await turn(SHORT);
};

/** @type {(act: (session: import("./wide/session.mjs").Session, ...rest: Parameters<Visit>) => Promise<unknown>) => Visit} */
const subscribed = (act) => async (defer, server, user) => {
  const session = await openSession(server, user);
  defer(session.close);
  await act(session, defer, server, user);
};

/** Leaves a reply in progress in the conversation `a`. */
async function beginReply(session) {
  await session.call("/messages", { conversationId: "a", content: LONG });
  await sleep(150);
}

/** @type {Record<string, Visit>} */
export const VISITS = {
  ...Object.fromEntries(Object.entries(TRANSPORTS).map(([name, connect]) => [`chat on ${name}`, chat(connect)])),
  reconnect: subscribed(async (first, defer, server, user) => {
    await beginReply(first);
    first.close();
    const second = await openSession(server, user);
    defer(second.close);
    equal((await second.sync("a")).messages[0].content, LONG);
    await second.turn("b", SHORT);
  }),
  stop: subscribed(async (session) => {
    await session.call("/messages", { conversationId: "a", content: "tokens=1000 gap=50" });
    await sleep(150);
    await session.call("/conversations/a/cancel", {});
    equal((await session.call("/conversations/a")).status, "cancelled");
  }),
  "approve a call": subscribed(async (session) => session.approve("a", await session.prompt("a", CALLS))),
  "leave a call undecided": subscribed((session) => session.prompt("a", CALLS)),
  "provider refuses": subscribed((session) => rejects(session.turn("a", `${SHORT} fail=status`), /overloaded/i)),
  "provider breaks off": subscribed((session) => rejects(session.turn("a", `${SHORT} fail=cut`), /ended before/)),
  "delete in mid-reply": subscribed(async (session, _, { port, secret }, user) => {
    await beginReply(session);
    await fetch(`http://127.0.0.1:${port}/v1/conversations/a`, { method: "DELETE", headers: bearer(secret, user) });
    await rejects(session.call("/conversations/a"), /HTTP 404/);
  }),
  async "reset in mid-reply"(_, { port, secret }, user) {
    const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: LONG }] }];
    const reply = await open(port, "/v1/ai-sdk/chat", bearer(secret, user), { id: "a", messages });
    reply.on("error", () => {}).socket.resetAndDestroy();
  },
  // The server has to close it by itself, when its token expires.
  async "go silent on a socket"(defer, { port, secret }, user) {
    const socket = openSocket(port, jwt(secret, user, 5));
    defer(() => socket.terminate());
    await once(socket, "message");
    socket.send(JSON.stringify({ id: 1, command: "send_message", content: SHORT }));
    socket.pause();
    await sleep(SILENCE_MS);
    socket.resume();
    equal((await once(socket, "close"))[0], 4401);
  },
  async "go silent in a request"(defer, { port, secret }, user) {
    const socket = connect(port, "127.0.0.1");
    defer(() => socket.destroy());
    await once(socket, "connect");
    const headers = `host: 127.0.0.1\r\nauthorization: ${bearer(secret, user).authorization}\r\ncontent-length: 1000`;
    socket.write(`POST /v1/messages HTTP/1.1\r\n${headers}\r\n\r\n{"content":`);
    await sleep(SILENCE_MS);
  },
};
