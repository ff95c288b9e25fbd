import { type ReactNode, useId, useState } from "react";
import type { ConversationActions } from "../../types.js";
import type { PendingQuestion, QuestionKind } from "../../wire.generated.js";
import { Button } from "../buttons.js";
import { submitOnEnter } from "../keys.js";
import { PromptCard } from "./prompt-card.js";

const REQUESTS: Record<QuestionKind, string> = {
  single_select: "Choose one",
  multi_select: "Choose one or more",
  freeform: "Question",
};

interface QuestionCardProps extends Pick<ConversationActions, "answer"> {
  question: PendingQuestion;
  agent: string | undefined;
}

export function QuestionCard({ question: asked, agent, answer }: QuestionCardProps): ReactNode {
  const { callId, question, kind, options, allowOther } = asked;
  const [selected, setSelected] = useState<string[]>([]);
  const [text, setText] = useState("");
  const group = useId();
  const isSingle = kind === "single_select";
  // A single choice is an option or the user's own words, whichever came last. The words are kept either way.
  const hasWords = text.trim() !== "" && !(isSingle && selected.length > 0);

  function choose(value: string, isChosen: boolean): void {
    const others = isSingle ? [] : selected.filter((other) => other !== value);
    setSelected(isChosen ? [...others, value] : others);
  }

  function write(words: string): void {
    setText(words);
    if (isSingle) setSelected([]);
  }

  function submit(choice: string | undefined): Promise<void> {
    if (choice === "skip") return answer({ callId, skip: true });
    if (!hasWords && selected.length === 0) throw new Error("Give an answer, or skip the question.");
    return answer({ callId, ...(selected.length > 0 && { selected }), ...(hasWords && { text: text.trim() }) });
  }

  return (
    <PromptCard
      icon="question"
      request={REQUESTS[kind]}
      agent={agent}
      title={question}
      onSubmit={submit}
      actions={<AnswerButtons />}
    >
      <div className="tl-options">
        {options.map(({ value, label }) => (
          <label key={value} className="tl-option" dir="auto">
            <input
              type={isSingle ? "radio" : "checkbox"}
              name={group}
              checked={selected.includes(value)}
              onChange={(event) => choose(value, event.target.checked)}
            />
            {label}
          </label>
        ))}
        {(kind === "freeform" || allowOther) && (
          <textarea
            className="tl-input"
            dir="auto"
            rows={1}
            data-chosen={(kind !== "freeform" && hasWords) || undefined}
            aria-label={kind === "freeform" ? "Your answer" : "Other answer"}
            placeholder={kind === "freeform" ? "Your answer" : "Something else…"}
            value={text}
            onChange={(event) => write(event.target.value)}
            onKeyDown={submitOnEnter}
          />
        )}
      </div>
    </PromptCard>
  );
}

export function AnswerButtons(): ReactNode {
  return (
    <>
      <Button type="submit" tone="primary">
        Answer
      </Button>
      <Button type="submit" value="skip">
        Skip
      </Button>
    </>
  );
}
