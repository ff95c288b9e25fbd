import { type ReactNode, useState } from "react";
import { CANCEL, type Reply, SEND } from "./operations.ts";
import { Approval, QuestionForm } from "./prompts.tsx";
import { useConversation } from "./use-conversation.ts";

export function Chat({ conversationId }: { conversationId: string }): ReactNode {
  const { title, messages, streaming, run, connected, refusal, command } = useConversation(conversationId);
  const [draft, setDraft] = useState("");
  const problem = refusal ?? run?.error?.message;

  async function send(): Promise<void> {
    setDraft("");
    // A mutation that had no answer is sent again after a reconnect. The id makes that safe.
    const isAccepted = await command(SEND, { content: draft, messageId: crypto.randomUUID() });
    if (!isAccepted) setDraft((typed) => typed || draft);
  }

  return (
    <main>
      <h1>{title ?? "Chat"}</h1>
      <div role="log">
        {messages.map((message) => message.role !== "tool" && <Said key={message.id} by={message.role} {...message} />)}
        {streaming && <Said by="assistant" {...streaming} />}
      </div>
      {run?.toolApproval?.tools.map((tool) => (
        <Approval key={tool.callId} tool={tool} command={command} />
      ))}
      {run?.pendingQuestion && (
        <QuestionForm key={run.pendingQuestion.callId} question={run.pendingQuestion} command={command} />
      )}
      {problem && <p role="alert">{problem}</p>}
      <form action={() => void send()}>
        <input aria-label="Message" required value={draft} onChange={({ target }) => setDraft(target.value)} />
        <button type="submit">Send</button>
        {(run?.status === "running" || run?.status === "interrupted") && (
          <button type="button" onClick={() => command(CANCEL, { runId: run.runId })}>
            Stop
          </button>
        )}
      </form>
      <p role="status">{connected ? "Connected" : "Connecting…"}</p>
    </main>
  );
}

function Said({ by, content, toolCalls }: Reply & { by: string }): ReactNode {
  return (
    <article data-role={by}>
      {content}
      {toolCalls?.map(({ callId, displayText, status }) => (
        <div key={callId}>
          <code>{displayText}</code> {status}
        </div>
      ))}
    </article>
  );
}
