// @vitest-environment happy-dom
import { createClient } from "throughline";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { scripted } from "./support/scripted.ts";
import { record } from "./support/values.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());
const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

async function live(options) {
  const server = scripted(options);
  const statuses = record(server.client.connection$);
  await pass();
  server.heartbeat(15_000);
  return { server, statuses };
}

test("nothing connects until something is watched, and then one connection serves everything", async () => {
  const { client, sockets } = scripted();
  const lazy = client.conversation("a", { lazy: true });
  client.conversations().getState();
  await pass(5000);
  expect(sockets).toEqual([]);
  const watchers = [lazy.state$, client.events$, client.conversations().state$].map((stream) => stream.subscribe());
  const eager = client.conversation("b");
  await pass();
  for (const watcher of watchers) watcher.unsubscribe();
  await pass(5000);
  expect(sockets).toMatchObject([
    { closed: false, url: "ws://127.0.0.1/v1/ws", protocols: ["throughline", "bearer.a.b.c"] },
  ]);
  eager.destroy();
  await pass(1000);
  expect([sockets[0].closed, vi.getTimerCount()]).toEqual([true, 0]);
});

test("with no token it sends cookies, and a relative url is the page's", async () => {
  const { server } = await live({ url: "/agent/", token: undefined });
  server.client.me();
  await pass();
  expect(server.sockets[0]).toMatchObject({ url: `ws://${location.host}/agent/v1/ws`, protocols: ["throughline"] });
  expect(server.requests[0]).toMatchObject({ url: "/agent/v1/me", init: { credentials: "include" } });
  expect(server.requests[0].init.headers).not.toHaveProperty("authorization");
});

test("a url with no scheme is refused at once", () => {
  expect(() => createClient({ url: "localhost:7070" })).toThrow("`url` must start with");
});

test("a token that is no JWT is unauthorized, and is not quoted", async () => {
  const { client, sockets } = scripted({ token: "Bearer secret" });
  const statuses = record(client.connection$);
  await pass(10);
  await expect(client.me()).rejects.toMatchObject({ code: "unauthorized", message: "The token is not a JWT." });
  expect([statuses, sockets]).toEqual([["connecting", "unauthorized"], []]);
});

test("waits double up to their cap, with jitter, even if each connection comes up before it is dropped", async () => {
  const { server } = await live();
  const times = [];
  server.onSocket = () =>
    queueMicrotask(() => {
      times.push(Date.now());
      server.heartbeat();
      server.drop();
    });
  server.drop();
  await pass(200_000);
  const waits = times.slice(1).map((time, index) => time - times[index]);
  waits.forEach((wait, index) => {
    const longest = Math.min(15_000, 500 * 2 ** index);
    expect(wait).toBeGreaterThanOrEqual(longest / 2 - 1);
    expect(wait).toBeLessThanOrEqual(longest + 1);
  });
  expect(new Set(waits.slice(5)).size).toBeGreaterThan(3);
});

test("a handshake or a token function that hangs is given up on", async () => {
  const token = vi
    .fn()
    .mockReturnValueOnce(new Promise(() => {}))
    .mockReturnValue("a.b.c");
  const { client, sockets } = scripted({ token });
  client.connection$.subscribe();
  await pass(61_000);
  expect(sockets.map(({ closed }) => closed)).toEqual([true, false]);
});

test("a token function that throws is an outage, not a refusal", async () => {
  const server = scripted({ token: vi.fn().mockRejectedValueOnce(new Error("down")).mockResolvedValue("a.b.c") });
  const statuses = record(server.client.connection$);
  await pass(250);
  server.heartbeat();
  expect(statuses).toEqual(["connecting", "offline", "live"]);
});

test("a frame that is not JSON ends the connection", async () => {
  const { server, statuses } = await live();
  server.sockets[0].onmessage({ data: "<html>" });
  await pass(250);
  expect([statuses.at(-1), server.sockets.length]).toEqual(["offline", 2]);
});

test.each([
  ["coming online", () => window.dispatchEvent(new Event("online"))],
  ["being shown", () => document.dispatchEvent(new Event("visibilitychange", { bubbles: true }))],
])("%s ends a wait, replaces a link that slept, and leaves a good one alone", async (_, wake) => {
  const { server } = await live({ backoff: { initialMs: 10_000 } });
  const socketsAfterWaking = async () => {
    wake();
    await pass();
    server.heartbeat(15_000);
    return server.sockets.length;
  };
  expect(await socketsAfterWaking()).toBe(1);
  vi.setSystemTime(Date.now() + 600_000);
  expect(await socketsAfterWaking()).toBe(2);
  window.dispatchEvent(new Event("offline"));
  expect(server.client.getConnection()).toBe("offline");
  expect(await socketsAfterWaking()).toBe(3);
});

test("requests that are refused together share one new token", async () => {
  let issued = 0;
  const { server } = await live({ token: () => `t${++issued}` });
  server.onRequest = ({ init, answer, refuse }) =>
    init.headers.authorization === "Bearer t1" ? refuse(401, "unauthorized") : answer();
  await Promise.all([server.client.me(), server.client.me(), server.client.me()]);
  expect(issued).toBe(2);
});

test("a send that keeps failing while events flow is given up, and kept", async () => {
  const { server } = await live();
  server.heartbeat();
  server.onRequest = (request) => request.refuse(503, "unavailable");
  const chat = server.client.conversation();
  chat.send("hi");
  await pass(60_000);
  expect(server.requests).toHaveLength(8);
  expect(chat.getState().messages).toMatchObject([
    { content: "hi", delivery: "failed", refusal: { code: "unavailable" } },
  ]);
});

test("close completes every stream, rejects what is pending and leaves no timer", async () => {
  const { server, statuses } = await live();
  const { client } = server;
  const chat = client.conversation("a");
  const streams = [chat.state$, chat.connection$, client.events$, client.conversations().state$].map(record);
  chat.send("accepted");
  const sent = chat.send("hi");
  await pass();
  server.requests.find(({ body }) => body?.content).answer({ runId: "r" });
  await pass();
  client.close();
  await expect(sent).rejects.toMatchObject({ name: "ThroughlineError", code: "closed" });
  await pass();
  expect([statuses, ...streams].map(({ completed }) => completed)).toEqual([true, true, true, true, true]);
  expect([server.sockets[0].closed, vi.getTimerCount()]).toEqual([true, 0]);
});
