// Rules of the specification that a usual server does not exercise, against the official SDK over HTTP.
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createMcpHandler, fromJsonSchema, McpServer, Server } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../testing/loopback.ts";
import { completed, configOf, startScene } from "./scene.ts";

type Answer = (request: Request) => Response | Promise<Response>;

/** An agent whose one server is `answer`, and whose tool `locate` needs no approval. */
async function sceneWith(answer: Answer) {
  const { url, close } = await listen(
    createServer(async (incoming, outgoing) => {
      const { method = "GET" } = incoming;
      const body = method === "POST" ? String(await buffer(incoming)) : null;
      const headers = incoming.headers as Record<string, string>;
      const response = await answer(new Request(url, { method, headers, body }));
      outgoing.writeHead(response.status, Object.fromEntries(response.headers));
      Readable.from(response.body ?? []).pipe(outgoing);
    }),
  );
  onTestFinished(close);
  return startScene(configOf({ box: `url = "${url}"\nauto_approve = ["locate"]` }));
}

/** It speaks only version 2026-07-28, and refuses a call whose region is not in a header too. */
function sessionless(): Answer {
  const schema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } } as const;
  const inputSchema = fromJsonSchema<{ region: string }>(schema);
  const handler = createMcpHandler(
    () => {
      const server = new McpServer({ name: "regions", version: "1" });
      server.registerTool("locate", { inputSchema }, ({ region }) => ({ content: [{ type: "text", text: region }] }));
      return server;
    },
    { legacy: "reject" },
  );
  onTestFinished(handler.close);
  return handler.fetch;
}

test("a user's call repeats an argument in a header where the schema asks for that", async () => {
  const scene = await sceneWith(sessionless());
  expect(await scene.call("locate", { region: "Tromsø" })).toEqual(completed("Tromsø"));
});

test("a gateway that turns the old handshake away with a bare 400 gets the new one", async () => {
  const server = sessionless();
  const scene = await sceneWith((request) =>
    request.headers.has("mcp-method") ? server(request) : new Response("Bad request", { status: 400 }),
  );
  expect(await scene.offered()).toEqual(["locate"]);
});

test.each([
  ["leads to a page", (cursor?: string) => (cursor === "" ? { name: "more" } : { name: "locate", nextCursor: "" })],
  ["means the end", (cursor?: string) => ({ name: cursor ? "more" : "locate", nextCursor: cursor ? "" : "2" })],
])("the whole list is read where an empty cursor %s", async (_, pageAt) => {
  const handler = createMcpHandler(() => {
    const server = new Server({ name: "pages", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", ({ params }) => {
      const { name, ...rest } = pageAt(params?.cursor);
      return { tools: [{ name, inputSchema: { type: "object" as const } }], ...rest };
    });
    return server;
  });
  const scene = await sceneWith(handler.fetch);
  expect(await scene.offered()).toEqual(["locate", "more"]);
});
