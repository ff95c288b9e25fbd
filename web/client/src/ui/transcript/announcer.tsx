import { type ReactNode, useState } from "react";
import type { ConversationState } from "../../types.js";
import { isRunning } from "../runs.js";

/** A screen reader hears each turn once, when it is whole, and not token by token. */
export function Announcer({ conversation }: { conversation: ConversationState }): ReactNode {
  const { status, messages, pendingTools } = conversation;
  // Opening a conversation is no news.
  const [hasRun, setHasRun] = useState(false);
  if (isRunning(status) && !hasRun) setHasRun(true);

  let news = "";
  if (isRunning(status)) news = "The assistant is replying.";
  else if (status === "interrupted") news = `The assistant needs your ${pendingTools.length ? "approval" : "answer"}.`;
  else if (hasRun && status === "cancelled") news = "The reply was stopped.";
  else if (hasRun && status === "idle" && messages.at(-1)?.role === "assistant") {
    news = `Reply: ${excerpt(messages.at(-1)?.content ?? "")}`;
  }
  return (
    <div className="tl-unseen" role="status">
      {news}
    </div>
  );
}

const LONGEST_ANNOUNCEMENT = 600;

function excerpt(markdown: string): string {
  const start = markdown.slice(0, LONGEST_ANNOUNCEMENT).replace(/[*`#|]+/g, "");
  return markdown.length > LONGEST_ANNOUNCEMENT ? `${start}… The rest is in the conversation.` : start;
}
