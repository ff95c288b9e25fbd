// The real binary with MCP servers behind it, driven over HTTP.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { BINARY, startModel, startServer } from "../testing/index.ts";
import { scratchDirectory } from "./servers.ts";

/** `servers` maps each name to its keys. The default agent has them all, and the keys in `agent`. */
export function configOf(servers, agent = "") {
  const tables = Object.entries(servers).map(([name, keys]) => `[mcp.${name}]\n${keys}\n`);
  return `${tables.join("")}[agents.default]\nmcp = ${JSON.stringify(Object.keys(servers))}\n${agent}\n`;
}

export const modelTable = (model) =>
  `[models.main]\nprovider = "openai-compatible"\nname = "stand-in"\nbase_url = "${model.url}"\n`;

/** Its model makes the call that a message spells out as JSON, and then ends the run. */
export async function startScriptedModel() {
  const model = await startModel();
  model.auto((reply) => {
    const isOrder = reply.request.messages.at(-1).role === "user" && reply.prompt.startsWith("{");
    (isOrder ? reply.call(JSON.parse(reply.prompt)) : reply.text("Done.")).end();
  });
  onTestFinished(async () => {
    await model.close();
    expect(model.faults).toEqual([]);
  });
  return model;
}

export async function startScene(config) {
  const model = await startScriptedModel();
  const server = await startServer({ config: config + modelTable(model) });
  onTestFinished(() => server.close());
  return {
    server,
    ...userOf(server.url, await server.token(), model),
    as: (token) => userOf(server.url, token, model),
    restart: (changed = config) => server.restart({ config: changed + modelTable(model) }),
  };
}

export function userOf(url, token, model) {
  async function request(path, body) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`${url}/v1${path}`, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.ok, text).toBe(true);
    return text && JSON.parse(text);
  }

  async function send(content) {
    const path = `/conversations/${(await request("/messages", { content })).conversationId}`;
    const snapshot = () => request(path);
    async function reach(status) {
      await expect.poll(async () => (await snapshot()).status).toBe(status);
      return snapshot();
    }
    const callIn = ({ messages }) => messages.flatMap((message) => message.toolCalls ?? [])[0];
    const pending = async () => callIn(await reach("interrupted"));
    async function result() {
      const ended = await reach("idle");
      return { status: callIn(ended).status, text: ended.messages.find(({ role }) => role === "tool").content };
    }
    return {
      reach,
      pending,
      result,
      progress: async () => callIn(await snapshot())?.progress,
      stop: () => request(`${path}/cancel`, {}),
      async decide(decision, more = {}) {
        await request(`${path}/decisions`, { callId: (await pending()).callId, decision, ...more });
        return result();
      },
    };
  }

  const begin = (name, args = {}) => send(JSON.stringify({ name, arguments: args }));
  const lastOffered = () => (model.requests.at(-1).tools ?? []).map((tool) => tool.function.name).sort();
  return {
    begin,
    lastOffered,
    call: async (name, args) => (await begin(name, args)).result(),
    async offered() {
      await (await send("Hello")).reach("idle");
      return lastOffered();
    },
  };
}

/** Runs a command of the binary where its output matters. */
export function runBinary(args, config, { env = {}, directory = scratchDirectory() } = {}) {
  writeFileSync(join(directory, "throughline.toml"), config);
  const child = spawn(BINARY, args, { cwd: directory, env: { ...process.env, ...env } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const ended = once(child, "close").then(([code]) => ({ code, output }));
  onTestFinished(async () => void (child.kill("SIGKILL") && (await ended)));
  return {
    ended,
    output: () => output,
    /** Follows the sign-in link that `serve` prints. */
    async signIn(model) {
      await expect.poll(() => output).toMatch(/#token=\S+\n/);
      const [, url, token] = /(http:\S+)\/#token=(\S+)/.exec(output);
      return userOf(url, token, model);
    },
  };
}

export const completed = (text) => ({ status: "completed", text });
export const failed = (pattern) => ({ status: "failed", text: expect.stringMatching(pattern) });
