import { once } from "node:events";
import { request } from "node:http";
import { fetchAttachment, uploadAttachment } from "throughline/extras";
import { expect, test } from "vitest";
import { PDF, png } from "../../testing/index.ts";
import { overBothTransports, shows, startWorld, until } from "./support/world.ts";

const image = new File([png()], "sky & sea?.png");
const bytesOf = async (blob) => Buffer.from(await blob.arrayBuffer());

overBothTransports((test) => {
  test("files are sent with no text, show at once, and outlast a restart for their user alone", async (world) => {
    const client = world.tab();
    const [chat, other] = [client.conversation("a"), await world.open("a")];
    const picture = await uploadAttachment(client, image, { agent: "default" });
    const note = await uploadAttachment(client, new Blob(["你好"]), { name: "note.txt" });
    expect(picture).toMatchObject({ name: "sky & sea?.png", mediaType: "image/png", size: image.size });
    expect(await uploadAttachment(client, image)).toEqual(picture);

    chat.send(" ", undefined, { attachments: [picture, note.id] });
    expect(chat.getState().messages).toMatchObject([{ content: "", delivery: "sending", attachments: [picture] }]);
    const reply = await world.model.next();
    expect(JSON.stringify(reply.request)).toContain(png().toString("base64"));
    reply.text("Seen.").end();
    expect((await until(other, shows("Seen."))).messages[0].attachments).toEqual([picture, note]);
    await until(chat, "idle");

    await world.restart();
    expect(await bytesOf(await fetchAttachment(world.tab(), picture.id))).toEqual(png());
    const bob = world.tab({ token: await world.server.token("bob") });
    await expect(fetchAttachment(bob, picture.id)).rejects.toMatchObject({ code: "unknown_attachment" });
    await world.settle(chat);
  });
});

test("an edit keeps its message's files, unless it names others", async () => {
  const world = await startWorld("websocket", { model: 'attachments = ["pdf"]' });
  world.model.auto((reply) => reply.text("ok").end());
  const chat = await world.open("a");
  const pdf = await uploadAttachment(world.tab(), new File([PDF], "a.pdf"));
  const first = async (text) =>
    (await until(chat, ({ status, messages }) => status === "idle" && messages[0].content === text)).messages[0];
  chat.send("one", undefined, { attachments: [pdf] });
  chat.edit((await first("one")).id, "two");
  const second = await first("two");
  expect(second.attachments).toEqual([pdf]);
  chat.edit(second.id, "three", { attachments: [] });
  expect((await first("three")).attachments).toBeUndefined();
});

test("a file that cannot be taken is refused with the reason", async () => {
  const client = (await startWorld("websocket")).tab();
  await expect(uploadAttachment(client, new File([new Uint8Array([0, 255, 0, 254])], "a.bin"))).rejects.toMatchObject({
    code: "unsupported_attachment",
    message: expect.stringContaining("not an image or a PDF"),
  });
  await expect(uploadAttachment(client, new File([PDF], "a.pdf"), { agent: "default" })).rejects.toMatchObject({
    message: expect.stringContaining("does not take PDFs"),
  });
  await expect(uploadAttachment(client, new File(["x".repeat(21 << 20)], "a.txt"))).rejects.toMatchObject({
    code: "too_large",
  });
});

test("an upload renews an expired token, and ends when it is aborted or the client closes", async () => {
  const { server, tab, proxy } = await startWorld("websocket");
  const tokens = [await server.token("alice", -5), await server.token()];
  const signals = [];
  const client = tab({
    token: () => tokens.shift(),
    fetch: (url, init) => signals.push(init.signal) && fetch(url, init),
  });
  expect(await uploadAttachment(client, image)).toMatchObject({ size: image.size });

  const abort = new AbortController();
  for (const [end, error] of [
    [() => abort.abort(), { name: "AbortError" }],
    [client.close, { code: "closed" }],
  ]) {
    const held = proxy.holdRequest(/PUT/);
    const upload = uploadAttachment(client, image, abort.signal.aborted ? {} : { signal: abort.signal });
    await held;
    end();
    await expect(upload).rejects.toMatchObject(error);
    expect(signals.at(-1).aborted).toBe(true);
  }
});

test("a download waits until the user's other transfers leave room for it", async () => {
  const { server, tab, token } = await startWorld("websocket", { config: '[limits]\nrequest_memory = "1 MiB"' });
  const text = "x".repeat(100_000);
  const { id } = await uploadAttachment(tab(), new File([text], "a.txt"));
  // The server asks for a body once it has made room for it.
  const headers = { authorization: `Bearer ${token}`, "content-length": 1 << 20, expect: "100-continue" };
  const stalled = request(`${server.url}/v1/attachments?name=b.txt`, { method: "PUT", headers }).on("error", () => {});
  await once(stalled, "continue");

  const statuses = [];
  const client = tab({
    async fetch(url, init) {
      const response = await fetch(url, init);
      statuses.push(response.status);
      stalled.destroy();
      return response;
    },
  });
  expect(await (await fetchAttachment(client, id)).text()).toBe(text);
  expect(statuses[0]).toBe(429);
});
