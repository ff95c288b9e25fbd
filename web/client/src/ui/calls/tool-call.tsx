import { type ReactNode, useContext, useRef, useState } from "react";
import { Boundary } from "../boundary.js";
import { AgentProgress, activityOf } from "./agent-progress.js";
import { ApprovalCard } from "./approval-card.js";
import { CallSummary } from "./call-summary.js";
import { InterruptCard } from "./interrupt-card.js";
import { QuestionCard } from "./question-card.js";
import { type ToolCallProps, ToolRenderersContext } from "./renderers.js";

/** A call in any state, drawn by its tool's renderer if there is one. */
export function ToolCallCard(props: ToolCallProps): ReactNode {
  const renderers = useContext(ToolRenderersContext) ?? {};
  const frame = useRef<HTMLDivElement>(null);
  // The conversation drops a prompt as soon as it is answered. The card stays until the server agrees, with its text.
  const [submitted, setSubmitted] = useState<ToolCallProps>();
  // The model chooses the name, and may choose `constructor`.
  const Renderer = Object.hasOwn(renderers, props.call.name) ? renderers[props.call.name] : undefined;

  /** The card goes away, and the keyboard keeps its place just before the next one. */
  function refocusing<Reply>(give: (reply: Reply) => Promise<void>): (reply: Reply) => Promise<void> {
    return async (reply) => {
      await give(reply);
      const focused = document.activeElement;
      if (focused === document.body || frame.current?.contains(focused)) frame.current?.focus({ preventScroll: true });
    };
  }

  function replying<Reply>(give: (reply: Reply) => Promise<void>): (reply: Reply) => Promise<void> {
    return refocusing((reply) => {
      setSubmitted(props);
      // A refusal brings the prompt back with the conversation's next frame.
      return give(reply).finally(() => requestAnimationFrame(() => setSubmitted(undefined)));
    });
  }

  const card = (
    <StandardCard {...(submitted ?? props)} decide={replying(props.decide)} answer={replying(props.answer)} />
  );
  const activity = activityOf(props.call);
  const delegated = props.delegated?.filter(({ interrupt }) => interrupt || props.call.status === "interrupted") ?? [];
  return (
    <div ref={frame} className="tl-call-frame" tabIndex={-1}>
      {Renderer ? (
        <Boundary key={props.call.status} fallback={card}>
          <Renderer {...props}>{card}</Renderer>
        </Boundary>
      ) : (
        card
      )}
      {/* Outside the renderer, which could otherwise leave a prompt with no card. */}
      {(activity || delegated.length > 0) && (
        <div className="tl-task">
          {activity && <AgentProgress {...activity} />}
          {delegated.map((state) => (
            <ToolCallCard
              key={state.call.callId}
              {...state}
              decide={refocusing(props.decide)}
              answer={refocusing(props.answer)}
            />
          ))}
        </div>
      )}
    </div>
  );
}

function StandardCard(props: ToolCallProps): ReactNode {
  const { call, approval, question, interrupt, decide, answer } = props;
  if (approval)
    return <ApprovalCard title={call.displayText} agent={interrupt?.agent} approval={approval} decide={decide} />;
  if (question) return <QuestionCard question={question} agent={interrupt?.agent} answer={answer} />;
  if (interrupt) return <InterruptCard title={call.displayText} interrupt={interrupt} answer={answer} />;
  return <CallSummary {...props} />;
}
