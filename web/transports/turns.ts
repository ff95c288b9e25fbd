// What the AI SDK's and AG-UI's drivers and tests share.
import type { Message } from "throughline";
import type { Reply, StackOptions } from "../testing/index.ts";
import type { TabOptions } from "./driver.ts";
import { refusal } from "./wires.ts";
import { startWorld, type World } from "./world.ts";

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

export interface Stage extends World {
  /** A new user's tab, and the function that takes the model's next request. */
  begin(lifetimeSeconds?: number): Promise<{ tab: TabOptions; next(): Promise<Reply> }>;
}

/** A server for one test file, whose agent has a tool of each kind. */
export async function startStage({ config, ...options }: StackOptions = {}): Promise<Stage> {
  const tools = {
    pay: "approval = true",
    search: "",
    page_url: "browser = true",
    wipe: "browser = true\napproval = true",
  };
  const world = await startWorld(config, { tools, ...options });
  return {
    ...world,
    begin: async (lifetimeSeconds) => ({
      next: world.playModel(),
      tab: { ...(await world.newUser(lifetimeSeconds)), conversationId: "chat" },
    }),
  };
}

/** The chat's messages, as the server has them. */
export async function saved(tab: TabOptions): Promise<Message[]> {
  const response = await request(tab, "GET", `conversations/${tab.conversationId}/messages?limit=500`);
  return (await response.json()).messages;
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
