// What the AI SDK's and AG-UI's drivers and tests share.
import { afterAll, expect, onTestFinished } from "vitest";
import { type Reply, type Stack, type StackOptions, startStack } from "../testing/index.ts";
import { Mailbox } from "../testing/loopback.ts";
import type { TabOptions } from "./driver.ts";
import { refusal } from "./wires.ts";

export function headersOf({ token, origin }: TabOptions): Record<string, string> {
  return { authorization: `Bearer ${token}`, ...(origin && { origin }) };
}

/** Calls a route under `/v1`. */
export function request(tab: TabOptions, method: string, path: string, body?: object): Promise<Response> {
  return fetch(`${tab.url}/v1/${path}`, { method, headers: headersOf(tab), body: body && JSON.stringify(body) });
}

/** Neither protocol has a Stop, so a page posts the command. */
export async function cancel(tab: TabOptions, body: { runId?: string } = {}): Promise<void> {
  const response = await request(tab, "POST", `conversations/${tab.conversationId}/cancel`, body);
  if (!response.ok) throw refusal(await response.json());
}

export interface Stage extends Stack {
  /** A new user's tab, and the function that takes the model's next request. */
  begin(lifetimeSeconds?: number): Promise<{ tab: TabOptions; next(): Promise<Reply> }>;
}

/** A server for one test file, whose agent has a tool of each kind. */
export async function startStage(options: StackOptions = {}): Promise<Stage> {
  const tools = {
    pay: "approval = true",
    search: "",
    page_url: "browser = true",
    wipe: "browser = true\napproval = true",
  };
  const stack = await startStack({ tools, ...options });
  afterAll(stack.close);
  let users = 0;
  return {
    ...stack,
    async begin(lifetimeSeconds) {
      const replies = new Mailbox<Reply>();
      stack.model.auto((reply) => replies.put(reply));
      onTestFinished(() => expect(stack.model.faults.splice(0)).toEqual([]));
      const user = `user-${++users}`;
      const token = await stack.server.token(user, lifetimeSeconds);
      return { tab: { url: stack.server.url, user, token, conversationId: "chat" }, next: () => replies.take() };
    },
  };
}

/** A `fetch` whose event streams break, as a network would break them, once `allowance()` events have come. */
export function cuttingFetch(allowance: () => number, onCut: () => void): typeof fetch {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (response.status !== 200 || !response.body) return response;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let [left, buffer] = [allowance(), ""];
    async function pull(stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      while (!buffer.includes("\n\n")) {
        const { done, value } = await reader.read();
        if (done) return stream.close();
        buffer += value;
      }
      const event = buffer.slice(0, buffer.indexOf("\n\n") + 2);
      buffer = buffer.slice(event.length);
      if (event.startsWith(":") || left-- > 0) return stream.enqueue(new TextEncoder().encode(event));
      // A stream that fails drops what is queued in the pipes behind it, so those get to drain first.
      await new Promise(setImmediate);
      await reader.cancel();
      onCut();
      stream.error(new TypeError("network error"));
    }
    return new Response(new ReadableStream({ pull, cancel: () => reader.cancel() }, { highWaterMark: 0 }), response);
  };
}

export const QUESTION = {
  question: "Which card?",
  kind: "single_select",
  options: [{ value: "visa" }, { value: "amex" }],
};

/** What the model was told of each call. */
export const results = (reply: Reply): unknown[] =>
  reply.request.messages.filter(({ role }) => role === "tool").map(({ content }) => content);

/** What the model was told, without the system prompt. */
export const transcript = (reply: Reply): string[] =>
  reply.request.messages.slice(1).map(({ role, content }) => `${role}: ${content}`);
