import type { ReactNode } from "react";
import { ANSWER, DECIDE, type PendingTool, type Question } from "./operations.ts";
import type { Command } from "./use-conversation.ts";

export function Approval({ tool, command }: { tool: PendingTool; command: Command }): ReactNode {
  const decisions = tool.allowedDecisions.filter((decision) => decision !== "edit");
  return (
    <fieldset>
      <legend>Run {tool.name}?</legend>
      <pre>{JSON.stringify(tool.arguments, null, 2)}</pre>
      {decisions.map((decision) => (
        <button key={decision} type="button" onClick={() => command(DECIDE, { callId: tool.callId, decision })}>
          {decision}
        </button>
      ))}
    </fieldset>
  );
}

export function QuestionForm({ question, command }: { question: Question; command: Command }): ReactNode {
  const { callId, kind, options, allowOther } = question;
  const answer = (form: FormData) =>
    void command(ANSWER, { callId, selected: form.getAll("selected"), text: form.get("text") || null });
  return (
    <fieldset>
      <legend>{question.question}</legend>
      <form action={answer}>
        {options.map(({ value, label }) => (
          <label key={value}>
            <input type={kind === "multi_select" ? "checkbox" : "radio"} name="selected" value={value} /> {label}
          </label>
        ))}
        {(kind === "freeform" || allowOther) && <input name="text" aria-label="Your answer" />}
        <button type="submit">Answer</button>
      </form>
    </fieldset>
  );
}
