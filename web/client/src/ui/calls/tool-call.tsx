import { type ReactNode, useContext, useRef, useState } from "react";
import { Boundary } from "../boundary.js";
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

  function replying<Reply>(give: (reply: Reply) => Promise<void>): (reply: Reply) => Promise<void> {
    return async (reply) => {
      setSubmitted(props);
      try {
        await give(reply);
      } finally {
        // A refusal brings the prompt back with the conversation's next frame.
        requestAnimationFrame(() => setSubmitted(undefined));
      }
      // The card goes away, and the keyboard keeps its place just before the next one.
      const focused = document.activeElement;
      if (focused === document.body || frame.current?.contains(focused)) frame.current?.focus({ preventScroll: true });
    };
  }

  const card = (
    <StandardCard {...(submitted ?? props)} decide={replying(props.decide)} answer={replying(props.answer)} />
  );
  return (
    <div ref={frame} className="tl-call-frame" tabIndex={-1}>
      {Renderer ? (
        <Boundary key={props.call.status} fallback={card}>
          <Renderer {...props}>{card}</Renderer>
        </Boundary>
      ) : (
        card
      )}
    </div>
  );
}

function StandardCard(props: ToolCallProps): ReactNode {
  const { call, approval, question, interrupt, decide, answer } = props;
  if (approval) return <ApprovalCard title={call.displayText} approval={approval} decide={decide} />;
  if (question) return <QuestionCard question={question} answer={answer} />;
  if (interrupt) return <InterruptCard title={call.displayText} interrupt={interrupt} answer={answer} />;
  return <CallSummary {...props} />;
}
