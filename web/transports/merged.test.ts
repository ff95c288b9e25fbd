import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { listen } from "../testing/loopback.ts";
import { overChannels } from "./phoenix.ts";
import { overSse, overWebSocket } from "./wires.ts";
import { startWorld } from "./world.ts";

const world = await startWorld();

const WAYS = {
  SSE: (access, deltas) => overSse(access, `?deltas=${deltas}`),
  WebSocket: (access, deltas) => overWebSocket(access, `?deltas=${deltas}`),
  "Channels, by the socket's params": (access, deltas) =>
    overChannels(access, { params: { token: access.token, deltas } }),
  "Channels, by the join's payload": (access, deltas) => overChannels(access, { authToken: access.token }, { deltas }),
};

async function record(connect) {
  const events = [];
  const wire = await connect((event) => events.push(event));
  onTestFinished(wire.close);
  const deltas = (id = "a") =>
    events.filter((event) => event.type === "streaming_delta" && event.conversationId === id);
  const text = (id) =>
    deltas(id)
      .map(({ text }) => text ?? "")
      .join("");
  const until = (status) => expect.poll(() => events.at(-1)).toMatchObject({ type: "status_changed", status });
  return { ...wire, events, deltas, text, until };
}

/** A relay that can stop reading from the server, as a client on a bad link does. */
async function startValve(target) {
  const upstreams = [];
  const { url, close } = await listen(
    createServer((client) => {
      const server = connect(Number(new URL(target).port), "127.0.0.1");
      upstreams.push({ server, client });
      client.pipe(server).pipe(client);
      for (const socket of [client, server]) socket.on("error", () => {});
      client.on("close", () => server.destroy());
    }),
  );
  onTestFinished(close);
  return {
    url,
    shut: () => upstreams.map(({ server, client }) => server.unpipe(client)),
    open: () => upstreams.map(({ server, client }) => server.pipe(client)),
  };
}

/** A user with a plain connection, which sets the pace and shows what the others should add up to. */
async function begin() {
  const next = world.playModel();
  const person = await world.newUser();
  const plain = await record(overWebSocket(person));
  async function ask(conversationId = "a") {
    await plain.command("send_message", { conversationId, content: "Go" });
    const reply = await next();
    const say = async (piece) => {
      const length = plain.text(conversationId).length + piece.length;
      reply.text(piece);
      await expect.poll(() => plain.text(conversationId).length, { interval: 1 }).toBe(length);
    };
    return { reply, say };
  }
  return { person, plain, next, ask };
}

describe.each(Object.entries(WAYS))("over %s", (_, over) => {
  test("a client that joins in mid-reply gets the whole text with its first delta", async () => {
    const { person, plain, ask } = await begin();
    const { reply, say } = await ask();
    await say("One,");
    await say(" two,");
    const late = await record(over(person, "merged"));
    await say(" three.");
    reply.end();
    await late.until("idle");
    const streamingDelta = { role: "assistant", content: "One, two, three.", toolCalls: [] };
    expect(late.deltas()).toEqual([{ ...plain.deltas().at(-1), text: " three.", streamingDelta }]);
    expect(plain.deltas().filter((delta) => "streamingDelta" in delta)).toEqual([]);
  });

  test("a slow client gets the latest of each conversation, with the text that it skipped", async () => {
    const { person, plain, ask } = await begin();
    const valve = await startValve(person.url);
    const slow = await record(over({ ...person, url: valve.url }, "merged"));
    const [a, b] = [await ask("a"), await ask("b")];
    valve.shut();
    // Each merged delta repeats this, so a few of them fill the kernel's buffers.
    await a.say("x".repeat(1 << 20));
    for (let step = 0; step < 24; step++) await Promise.all([a.say(` a${step}`), b.say(` b${step}`)]);
    valve.open();

    for (const id of ["a", "b"]) {
      await expect.poll(() => slow.deltas(id).at(-1)?.seq).toBe(plain.deltas(id).at(-1).seq);
      expect(slow.deltas(id).length).toBeLessThan(plain.deltas(id).length);
      let [text, seq] = ["", plain.deltas(id)[0].seq - 1];
      for (const delta of slow.deltas(id)) {
        expect(delta.fromSeq).toBe(delta.seq === seq + 1 ? undefined : seq + 1);
        [text, seq] = [text + delta.text, delta.seq];
        expect(delta.streamingDelta.content === text, `the text at ${seq}`).toBe(true);
      }
      expect(text === plain.text(id), "the whole text").toBe(true);
    }
    for (const { reply } of [a, b]) reply.end();
  });

  test("the reply is repeated after each tool event, with its calls as they now stand", async () => {
    const { person, plain, next, ask } = await begin();
    const merged = await record(over(person, "merged"));
    const { reply, say } = await ask();
    await say("Looking.");
    reply.call({ name: "search", arguments: '{"for":' });
    await expect.poll(() => merged.events).toContainEqual(expect.objectContaining({ type: "tool_identified" }));
    reply.moreArguments('"cats"}').end();
    (await world.tools.next()).respond("Found.");
    (await next()).text("Done.").end();
    await Promise.all([merged.until("idle"), plain.until("idle")]);

    const { streamId } = plain.deltas()[0];
    const repeats = merged.events.flatMap(({ type, conversationId, epoch, seq, callId }, index) => {
      if (!type.startsWith("tool_")) return [];
      const { streamingDelta, ...repeat } = merged.events[index + 1];
      expect(repeat).toEqual({ type: "streaming_delta", conversationId, epoch, seq, streamId });
      expect(streamingDelta).toMatchObject({ content: "Looking.", toolCalls: [{ callId, name: "search" }] });
      return streamingDelta.toolCalls.map((call) => [call.status, call.arguments]);
    });
    expect(repeats).toEqual([
      ["identified", {}],
      ...["identified", "executing", "completed"].map((status) => [status, { for: "cats" }]),
    ]);
    expect(merged.deltas().at(-1).streamingDelta).toEqual({ role: "assistant", content: "Done.", toolCalls: [] });
    const others = ({ events }) => events.filter(({ type }) => type !== "streaming_delta");
    expect(others(merged)).toEqual(others(plain));
  });

  test("an unknown kind of delta is refused", async () => {
    await expect(record(over(await world.newUser(), "mreged"))).rejects.toThrow(/invalid_value|422/);
  });
});
