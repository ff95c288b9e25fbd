// How a stream of the AI SDK's or AG-UI's is cut, joined again and ended.
import { describe, expect, test } from "vitest";
import { seeded } from "../testing/index.ts";
import { Mailbox } from "../testing/loopback.ts";
import { newAgent, runForError } from "./ag-ui.ts";
import { loadHistory, newChat } from "./ai-sdk.ts";
import { cuttingFetch } from "./cutting-fetch.ts";
import { request, startStage } from "./turns.ts";
import { overSse } from "./wires.ts";

const stage = await startStage({ config: 'heartbeat = "50ms"\n[limits]\nconnection_buffer = "64KiB"' });
stage.tools.auto("search", "Two hits.");

/** Each opens a page, whose `send` and `attach` give the error that the stream ended with, if any. */
const clients = {
  "AI SDK": {
    route: "ai-sdk/chat",
    body: { id: "chat", messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "Go" }] }] },
    async open(tab, fetch) {
      const chat = newChat(tab, { fetch, query: "?replay=always", messages: (await loadHistory(tab)).messages });
      const ended = () => chat.error?.message;
      return {
        send: () => chat.sendMessage({ text: "Go" }).then(ended),
        attach: () => chat.resumeStream().then(ended),
        shown: () =>
          chat.messages.flatMap(({ parts }) =>
            parts.flatMap(({ text, input, output }) => text ?? (input ? [JSON.stringify(input), output] : [])),
          ),
      };
    },
  },
  "AG-UI": {
    route: "ag-ui",
    body: { threadId: "chat", runId: "1", messages: [{ id: "1", role: "user", content: "Go" }] },
    async open(tab, fetch) {
      const agent = newAgent(tab, { fetch });
      const attach = () => runForError(agent);
      return {
        send() {
          agent.addMessage({ id: "1", role: "user", content: "Go" });
          return attach();
        },
        attach,
        shown: () =>
          agent.messages.flatMap(({ content, toolCalls = [] }) => [
            ...(content ? [content] : []),
            ...toolCalls.map((call) => call.function.arguments),
          ]),
      };
    },
  },
};

describe.each(Object.entries(clients))("%s", (_, client) => {
  const WHOLE = ["Go", "Hm, so.", "Let me 看.", '{"q":"cats"}', "Two hits.", "There are two."];
  // Each piece, and what shows that the page has it.
  const SCRIPT = [
    [(reply) => reply.reasoning("Hm,"), "Hm,"],
    [(reply) => reply.reasoning(" so."), "so."],
    [(reply) => reply.text("Let me"), "Let me"],
    [(reply) => reply.text(" 看."), "看"],
    [(reply) => reply.call({ name: "search", arguments: '{"q":"ca' }), '"ca'],
    [(reply) => reply.moreArguments('ts"}'), "cats"],
    [(reply) => reply.end(), "Two hits."],
    [(reply) => reply.text("There are"), "There are"],
    [(reply) => reply.text(" two."), "two."],
  ];

  /** Cuts the first stream after `events`. The seed picks later cuts, and whether the page then reloads. */
  async function play(events) {
    const pick = seeded(events);
    const { tab, next } = await stage.begin();
    const allowances = [events, ...Array.from({ length: pick(3) }, () => pick(20))];
    let cuts = 0;
    const fetch = cuttingFetch(
      () => allowances.shift() ?? Infinity,
      () => cuts++,
    );
    let page = await client.open(tab, fetch);
    const following = (async () => {
      for (let error = await page.send(); error; error = await page.attach()) {
        expect(error).toBe("network error");
        if (pick(2)) page = await client.open(tab, fetch);
      }
    })();
    let reply = await next();
    for (const [write, sign] of SCRIPT) {
      write(reply);
      if (sign === "Two hits.") reply = await next();
      await expect.poll(() => page.shown().join(), { interval: 2 }).toContain(sign);
    }
    reply.end();
    await following;
    expect(page.shown(), `cut after ${events} events`).toEqual(WHOLE);
    return cuts;
  }

  test("a stream that is cut at any event, and joined again, ends on the whole reply once", async () => {
    let events = 0;
    while (await play(events)) events++;
    expect(events).toBeGreaterThan(20);
  }, 120_000);

  test.each([
    ["an expired token", 2, () => {}, /expired/],
    ["a deleted conversation", 60, (tab) => request(tab, "DELETE", "conversations/chat"), /deleted/],
    ["a shutdown", 60, () => stage.server.kill("SIGTERM"), /shutting down/],
  ])("%s ends the stream with an error", async (cause, lifetime, happen, reason) => {
    const { tab, next } = await stage.begin(lifetime);
    const page = await client.open(tab);
    const sending = page.send();
    const reply = (await next()).text("Half");
    await expect.poll(page.shown).toEqual(["Go", "Half"]);
    await happen(tab);
    expect(await sending).toMatch(reason);
    if (cause !== "a shutdown") return reply.end();

    await stage.restart();
    const attaching = page.attach();
    (await next()).text("Anew.").end();
    expect([await attaching, page.shown()]).toEqual([undefined, ["Go", "Anew."]]);
  });

  test("a silent stream has heartbeats, and a reader that falls behind gets an error", async () => {
    const { tab, next } = await stage.begin();
    const response = await request(tab, "POST", client.route, client.body);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    while (text.split(": heartbeat 50\n\n").length < 3) text += (await reader.read()).value;

    // Pieces that come together leave as one event, which may be of any size. So a second reader sets the pace.
    const deltas = new Mailbox();
    const pace = await overSse(tab)((event) => event.type === "streaming_delta" && deltas.put(event));
    const reply = await next();
    // Each character takes six bytes as JSON, so this is more than the sockets hold.
    for (let count = 0; count < 60; count++) {
      reply.text("\u0001".repeat(64 << 10));
      await deltas.take();
    }
    pace.close();
    reply.end();
    const status = async () => (await (await request(tab, "GET", "conversations")).json()).conversations[0].status;
    await expect.poll(status, { timeout: 60_000 }).toBe("idle");
    for (let read = await reader.read(); !read.done; read = await reader.read()) text = text.slice(-200) + read.value;
    expect(text).toContain("The client read too slowly.");
    expect(text).not.toMatch(/"finish"|RUN_FINISHED/);
  }, 90_000);
});
