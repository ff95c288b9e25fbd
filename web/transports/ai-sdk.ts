// A tab on the AI SDK's `Chat`, which is what `useChat` renders.
import { Chat } from "@ai-sdk/react";
import {
  type ChatInit,
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
} from "ai";
import type { Question } from "throughline";
import type { Driver, TabOptions, View } from "./driver.ts";
import { cancel, headersOf } from "./turns.ts";
import { refusal } from "./wires.ts";

export interface ChatOptions extends Pick<ChatInit<UIMessage>, "messages" | "onToolCall" | "onData"> {
  fetch?: typeof fetch;
  /** Follows the route, as in `?replay=always`. */
  query?: string;
}

/** A chat that sends its responses as soon as the SDK's own helpers find them complete. */
export function newChat(tab: TabOptions, { fetch, query = "", ...init }: ChatOptions = {}): Chat<UIMessage> {
  return new Chat({
    id: tab.conversationId,
    transport: new DefaultChatTransport({ api: `${tab.url}/v1/ai-sdk/chat${query}`, headers: headersOf(tab), fetch }),
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) || lastAssistantMessageIsCompleteWithToolCalls(state),
    ...init,
  });
}

export async function loadHistory(tab: TabOptions, query = ""): Promise<{ messages: UIMessage[]; hasMore: boolean }> {
  const url = `${tab.url}/v1/ai-sdk/chat/${tab.conversationId}/messages${query}`;
  const response = await fetch(url, { headers: headersOf(tab) });
  if (response.ok) return response.json();
  const problem = await response.json();
  if (problem.code === "unknown_conversation") return { messages: [], hasMore: false };
  throw refusal(problem);
}

function viewOf({ messages, status, error }: Chat<UIMessage>): View {
  const calls = messages.flatMap(({ parts }) => parts.filter(isToolUIPart));
  // Prompts in an earlier message were closed by the message after it.
  const latest = messages.at(-1)?.parts.filter(isToolUIPart) ?? [];
  const approvals = latest.filter(({ state }) => state === "approval-requested");
  const questions = latest.filter(({ type, state }) => type === "tool-ask_user" && state === "input-available");
  const resting = approvals.length + questions.length ? "interrupted" : "idle";
  return {
    messages: messages.flatMap(({ role, parts }) =>
      parts.flatMap((part) => (part.type === "text" && role !== "system" ? [{ role, text: part.text }] : [])),
    ),
    calls: calls.map((call) => ({ name: getToolName(call), ended: call.state.startsWith("output-") })),
    status: status === "ready" ? resting : status === "error" ? "error" : "running",
    error: error?.message ?? null,
    approvals: approvals.map((call) => ({ callId: call.toolCallId, name: getToolName(call), arguments: call.input })),
    questions: questions.map(({ toolCallId, input }) => {
      const { question, kind, options } = input as Question;
      return { callId: toolCallId, question, kind, options: options.map(({ value }) => value) };
    }),
  };
}

export const aiSdk: Driver = {
  name: "AI SDK (Chat with DefaultChatTransport)",
  refusals: { expiredToken: /unauthorized/, foreignOrigin: /forbidden_origin/ },
  async open(tab) {
    const { messages } = await loadHistory(tab);
    const chat = newChat(tab, { messages, query: "?replay=always" });
    const resuming = chat.resumeStream();
    if (!messages.length) await resuming;
    return {
      send: async (text) => void chat.sendMessage({ text }),
      stop: () => cancel(tab),
      async decide({ callId, decision, reason }) {
        await resuming;
        await chat.addToolApprovalResponse({ id: callId, approved: decision === "approve", reason });
      },
      async answer({ callId, ...output }) {
        await resuming;
        await chat.addToolOutput({ tool: "ask_user", toolCallId: callId, output });
      },
      view: () => viewOf(chat),
      close: () => chat.stop(),
    };
  },
};
