import { type ReactNode, useState } from "react";
import type { ConversationActions } from "../../types.js";
import type { Interrupt } from "../../wire.generated.js";
import { JsonBlock } from "../markdown/code-block.js";
import { JsonField, readJson } from "./json-field.js";
import { PromptCard } from "./prompt-card.js";
import { AnswerButtons } from "./question-card.js";

interface InterruptCardProps extends Pick<ConversationActions, "answer"> {
  title: string;
  interrupt: Interrupt;
}

/** A wait of a kind that only its tool understands, so both sides of it are plain JSON. */
export function InterruptCard({ title, interrupt: { callId, data, agent }, answer }: InterruptCardProps): ReactNode {
  const [text, setText] = useState("");
  return (
    <PromptCard
      icon="question"
      request="Input needed"
      agent={agent}
      title={title}
      onSubmit={(choice) => answer(choice === "skip" ? { callId, skip: true } : { callId, data: readJson(text) })}
      actions={<AnswerButtons />}
    >
      <JsonBlock label="Request" value={data} />
      <JsonField label="Your answer, as JSON" text={text} onChange={setText} />
    </PromptCard>
  );
}
