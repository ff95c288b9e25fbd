import type { ReactNode } from "react";
import type { Answer, CallStatus, JsonValue, QuestionOption, ToolCall } from "../../wire.generated.js";
import { Disclosure } from "../disclosure.js";
import { Icon, type IconName } from "../icon.js";
import { CodeBlock, JsonBlock } from "../markdown/code-block.js";
import type { ToolCallProps } from "./renderers.js";

const STATUSES: Record<CallStatus, [IconName, string]> = {
  identified: ["spinner", "Preparing"],
  executing: ["spinner", "Running"],
  interrupted: ["clock", "Waiting"],
  completed: ["done", "Done"],
  failed: ["alert", "Failed"],
  rejected: ["ban", "Rejected"],
  cancelled: ["ban", "Cancelled"],
};

/** A call that needs nothing from the user: one line, which unfolds to its arguments and result. */
export function CallSummary({ call, result, decision, isHeld }: ToolCallProps): ReactNode {
  const asked = call.name === "ask_user" ? call.arguments.question : undefined;
  const hasNotStarted = call.status === "identified" || call.status === "interrupted";
  let [icon, status] = STATUSES[isHeld && hasNotStarted ? "interrupted" : call.status];
  if (hasNotStarted && decision) status = decision.decision === "edit" ? "Approved with edits" : "Approved";
  if (typeof asked === "string" && call.status === "completed" && result) status = describeAnswer(call, result);

  const summary = (
    <>
      <span className="tl-call-icon" data-status={call.status}>
        <Icon name={icon} />
      </span>
      <span className="tl-call-text">
        <span className="tl-call-name" dir="auto">
          {typeof asked === "string" ? asked : call.displayText}
        </span>{" "}
        <span className="tl-call-status">{status}</span>
        {call.status === "executing" && call.progress != null && <Progress value={call.progress} />}
      </span>
    </>
  );
  return (
    <Disclosure className="tl-call" summary={summary}>
      {call.argumentsText === undefined ? (
        <JsonBlock label="Arguments" value={call.arguments} />
      ) : (
        <CodeBlock compact label="Arguments" language="json" code={call.argumentsText} />
      )}
      {call.originalArguments && <JsonBlock label="Arguments before the edit" value={call.originalArguments} />}
      {result !== undefined && <Result text={result} />}
    </Disclosure>
  );
}

/** JSON is coloured but not reformatted, since parsing it would round large numbers. */
function Result({ text }: { text: string }): ReactNode {
  return <CodeBlock compact label="Result" language={/^\s*[[{]/.test(text) ? "json" : ""} code={text} />;
}

/** A fraction or `{progress, total}` is a bar, a string or `{message}` is text, and anything else is its JSON. */
function Progress({ value }: { value: JsonValue }): ReactNode {
  const { progress = value, total = 1, message = value } = Object(value);
  const isBar = typeof progress === "number" && typeof total === "number" && progress <= total;
  const text = typeof message === "string" ? message : !isBar && JSON.stringify(value);
  return (
    <>
      {text && <span className="tl-call-status">{text}</span>}
      {isBar && <progress aria-label="Progress" value={progress} max={total} />}
    </>
  );
}

function describeAnswer(call: ToolCall, result: string): string {
  try {
    const { selected = [], text } = JSON.parse(result) as Answer;
    const options = (call.arguments.options ?? []) as QuestionOption[];
    const labels = selected.map((value) => options.find((option) => option.value === value)?.label ?? value);
    return [...labels, ...(text ? [text] : [])].join(", ") || "Skipped";
  } catch {
    // An app may have a tool of its own by that name.
    return "Done";
  }
}
