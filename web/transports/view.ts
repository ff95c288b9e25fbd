import type { Message, Session } from "throughline";
import type { View } from "./driver.ts";

type Shown = Pick<Session, "messages" | "status" | "pendingTools" | "pendingQuestion" | "remainingQuestions"> & {
  streaming: Pick<NonNullable<Session["streaming"]>, "content" | "toolCalls"> | null;
  error: { message: string } | null;
};

const UNENDED = ["identified", "executing", "interrupted"];

/** What a person would see of a session, be it the server's snapshot or a client's copy. */
export function viewOf({ messages, streaming, status, error, ...prompts }: Shown): View {
  const all: Pick<Message, "role" | "content" | "toolCalls">[] = [...messages];
  if (streaming) all.push({ ...streaming, role: "assistant" });
  return {
    messages: all.flatMap(({ role, content: text }) =>
      text && (role === "user" || role === "assistant") ? [{ role, text }] : [],
    ),
    calls: all
      .flatMap(({ toolCalls }) => toolCalls ?? [])
      .map(({ name, status }) => ({ name, ended: !UNENDED.includes(status) })),
    status: status === "cancelled" ? "idle" : status,
    error: error?.message ?? null,
    approvals: prompts.pendingTools.map(({ callId, name, arguments: args }) => ({ callId, name, arguments: args })),
    questions: [...(prompts.pendingQuestion ? [prompts.pendingQuestion] : []), ...prompts.remainingQuestions].map(
      ({ callId, question, kind, options }) => ({ callId, question, kind, options: options.map(({ value }) => value) }),
    ),
  };
}
