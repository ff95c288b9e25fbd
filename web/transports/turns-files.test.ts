// Files in a user's message, through the AI SDK's `Chat` and AG-UI's `HttpAgent`.
import { validateUIMessages } from "ai";
import { describe, expect, test } from "vitest";
import { newAgent, runForError } from "./ag-ui.ts";
import { loadHistory, newChat } from "./ai-sdk.ts";
import { headersOf, request, saved, startStage, transcript } from "./turns.ts";

const stage = await startStage();

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const DOT = { name: "dot.png", type: "image/png", url: `data:image/png;base64,${PNG}` };
const NOTES = { name: "notes.txt", type: "text/plain", url: "data:text/plain,Buy%20milk" };

/** Each opens a page. `send` keeps only this message, as an edit if the page has one, and gives any error. */
const clients = {
  async "AI SDK"(tab) {
    const { messages } = await loadHistory(tab);
    if (messages.length) await validateUIMessages({ messages });
    const chat = newChat(tab, { messages });
    return {
      async send(text, given) {
        const files = given.map(({ name, type, url }) => ({ type: "file", filename: name, mediaType: type, url }));
        await chat.sendMessage({ text, files, messageId: chat.messages[0]?.id });
        return chat.error?.message;
      },
      files: () =>
        chat.messages[0].parts.flatMap(({ filename: name, mediaType: type, url }) => (url ? { name, type, url } : [])),
    };
  },
  async "AG-UI"(tab) {
    const agent = newAgent(tab);
    await agent.runAgent();
    const part = ({ name, type, url }) => {
      const data = url.split(";base64,")[1];
      return {
        type: type.startsWith("image/") ? "image" : "document",
        source: { type: data ? "data" : "url", value: data ?? url, mimeType: type },
        metadata: { filename: name },
      };
    };
    return {
      send(text, files) {
        const content = [...(text ? [{ type: "text", text }] : []), ...files.map(part)];
        agent.setMessages([{ id: agent.messages[0]?.id ?? "first", role: "user", content }]);
        return runForError(agent);
      },
      files: () =>
        agent.messages[0].content.flatMap(({ source, metadata }) =>
          source ? { name: metadata.filename, type: source.mimeType, url: source.value } : [],
        ),
    };
  },
};

describe.each(Object.entries(clients))("%s", (_, open) => {
  test("files reach the model, the history names them, and an edit can keep or drop each", async () => {
    const { tab, next } = await stage.begin();
    const page = await open(tab);
    const sending = page.send("See", [DOT, NOTES]);
    const reply = await next();
    expect([reply.files.length, reply.prompt]).toEqual([1, expect.stringContaining("Buy milk")]);
    reply.text("Seen.").end();
    expect(await sending).toBeUndefined();

    const reloaded = await open(tab);
    const named = reloaded.files();
    expect(named).toEqual(
      [DOT, NOTES].map((file) => ({ ...file, url: expect.stringMatching(/^\/v1\/attachments\//) })),
    );
    const served = await fetch(tab.url + named[0].url, { headers: headersOf(tab) });
    expect(Buffer.from(await served.arrayBuffer()).toString("base64")).toBe(PNG);

    // The same files are the same message, whichever way they are given.
    expect([await page.send("See", [DOT, NOTES]), await reloaded.send("See", named)]).toEqual([undefined, undefined]);
    expect((await saved(tab))[0].versions).toBeUndefined();

    const editing = reloaded.send(undefined, [named[0]]);
    const again = await next();
    expect([again.files.length, transcript(again).length]).toEqual([1, 1]);
    again.text("A dot.").end();
    expect(await editing).toBeUndefined();
    expect((await saved(tab))[0]).toMatchObject({
      content: "",
      attachments: [{ name: "dot.png" }],
      versions: { length: 2 },
    });
    expect((await open(tab)).files()).toEqual([named[0]]);

    const stranger = await stage.begin();
    expect(await (await open(stranger.tab)).send("Mine", named)).toMatch(/unknown_attachment/);
  });

  test.each([
    ["a URL to fetch", [{ ...DOT, url: `${stage.server.url}/healthz` }], /fetches none/],
    ["broken base64", [{ ...DOT, url: "data:image/png;base64,*" }], /not valid base64/],
    ["a type that no model takes", [{ ...DOT, url: "data:image/png;base64,AAEC/w==" }], /unsupported_attachment/],
    ["too many files", Array(200).fill(NOTES), /can have \d+ files/],
  ])("%s is refused, and nothing is sent", async (_, files, reason) => {
    const { tab } = await stage.begin();
    expect(await (await open(tab)).send("See", files)).toMatch(reason);
    expect((await request(tab, "GET", "conversations/chat")).status).toBe(404);
  });
});

test("AG-UI's older `binary` part is a file too", async () => {
  const { tab, next } = await stage.begin();
  const content = [{ type: "binary", mimeType: "image/png", data: PNG, filename: "dot.png" }];
  const messages = [{ id: "1", role: "user", content }];
  const response = await request(tab, "POST", "ag-ui", { threadId: "chat", runId: "1", messages });
  (await next()).text("A dot.").end();
  await response.text();
  expect((await saved(tab))[0].attachments).toMatchObject([{ name: "dot.png", mediaType: "image/png" }]);
});
