import type { ReactNode } from "react";
import type { ToolCall } from "../../wire.generated.js";
import { STATUSES, StatusIcon } from "./status.js";

interface Activity {
  agent: string;
  text: string;
  calls: Pick<ToolCall, "callId" | "displayText" | "status">[];
}

/** What a call's sub-agent is doing. Any tool may delegate, and any may report any JSON, so the shape decides. */
export function activityOf({ status, progress }: ToolCall): Activity | undefined {
  const { agent, text, calls } = Object(progress);
  if (status !== "executing" || typeof agent !== "string" || typeof text !== "string") return undefined;
  const isCall = (call?: Partial<ToolCall>): boolean =>
    typeof call?.displayText === "string" && typeof call.status === "string" && Object.hasOwn(STATUSES, call.status);
  return Array.isArray(calls) && calls.every(isCall) ? { agent, text, calls } : undefined;
}

/** The text is cut at its start, anywhere in the markup, so it is not read as Markdown. */
export function AgentProgress({ agent, text, calls }: Activity): ReactNode {
  return (
    <>
      {text && (
        <div className="tl-task-text">
          <p dir="auto">{text}</p>
        </div>
      )}
      {calls.length > 0 && (
        <ul className="tl-task-calls" aria-label={`Calls by ${agent}`}>
          {calls.map(({ callId, displayText, status }) => (
            <li key={callId}>
              <StatusIcon status={status} />
              <span className="tl-one-line" dir="auto">
                {displayText}
              </span>{" "}
              <span className="tl-call-status">{STATUSES[status][1]}</span>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}
