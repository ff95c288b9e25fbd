import type { ReactNode } from "react";
import type { Answer, JsonValue, QuestionOption, ToolCall } from "../../wire.generated.js";
import { Disclosure } from "../disclosure.js";
import { CodeBlock, JsonBlock } from "../markdown/code-block.js";
import { Markdown } from "../markdown/markdown.js";
import { activityOf } from "./agent-progress.js";
import type { ToolCallProps } from "./renderers.js";
import { STATUSES, StatusIcon } from "./status.js";

/** More of a task's prompt than fits on a line. */
const LONGEST_BRIEF = 200;

/** A call that needs nothing from the user: one line, which unfolds to its arguments and result. */
export function CallSummary({ call, result, decision, isHeld }: ToolCallProps): ReactNode {
  const asked = call.name === "ask_user" ? call.arguments.question : undefined;
  const hasNotStarted = call.status === "identified" || call.status === "interrupted";
  const brief = call.name === "task" && typeof call.arguments.prompt === "string" ? call.arguments.prompt : undefined;
  const stage = isHeld && hasNotStarted ? "interrupted" : call.status;
  let [, status] = STATUSES[stage];
  if (hasNotStarted && decision) status = decision.decision === "edit" ? "Approved with edits" : "Approved";
  if (typeof asked === "string" && call.status === "completed" && result) status = describeAnswer(call, result);

  const summary = (
    <>
      <StatusIcon status={stage} />
      <span className="tl-call-text">
        <span className="tl-call-name" dir="auto">
          {typeof asked === "string" ? asked : call.displayText}
        </span>{" "}
        <span className="tl-call-status">{status}</span>
        {call.status === "executing" && call.progress != null && !activityOf(call) && (
          <Progress value={call.progress} />
        )}
        {brief && (
          <span className="tl-call-brief tl-one-line" dir="auto">
            {brief.slice(0, LONGEST_BRIEF)}
          </span>
        )}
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
      {result !== undefined &&
        (brief && call.status === "completed" ? <Report text={result} /> : <Result text={result} />)}
    </Disclosure>
  );
}

function Report({ text }: { text: string }): ReactNode {
  // With `until`, a sub-agent reports in JSON.
  if (text.startsWith("{")) return <Result text={text} />;
  return (
    <div className="tl-report">
      <p className="tl-hint">Report</p>
      <Markdown text={text} />
    </div>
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
