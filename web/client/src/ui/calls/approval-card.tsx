import { Fragment, type ReactNode, useState } from "react";
import type { ConversationActions } from "../../types.js";
import type { DecisionKind, PendingTool } from "../../wire.generated.js";
import { Button } from "../buttons.js";
import { reveal } from "../reveal.js";
import { JsonField, readJson } from "./json-field.js";
import { PromptCard } from "./prompt-card.js";

interface ApprovalCardProps extends Pick<ConversationActions, "decide"> {
  title: string;
  agent: string | undefined;
  approval: PendingTool;
}

export function ApprovalCard({ title, agent, approval, decide }: ApprovalCardProps): ReactNode {
  const { callId, name, allowedDecisions } = approval;
  const [step, setStep] = useState<DecisionKind>("approve");
  /** The step that the user came back from, whose button gets the focus again. */
  const [left, setLeft] = useState<DecisionKind>();
  const [edited, setEdited] = useState(() => JSON.stringify(approval.arguments, null, 2));
  const [reason, setReason] = useState("");

  function submit(): Promise<void> {
    if (step === "edit") return decide({ callId, decision: step, arguments: readJson(edited) });
    return decide({ callId, decision: step, ...(step === "reject" && reason.trim() && { reason }) });
  }

  function goBack(): void {
    setLeft(step);
    setStep("approve");
  }

  const opener = (kind: DecisionKind, label: string): ReactNode =>
    allowedDecisions.includes(kind) && (
      <Button autoFocus={left === kind} onClick={() => setStep(kind)}>
        {label}
      </Button>
    );
  const actions =
    step === "approve" ? (
      <>
        {allowedDecisions.includes("approve") && (
          <Button type="submit" tone="primary">
            Approve
          </Button>
        )}
        {opener("edit", "Edit")}
        {opener("reject", "Reject")}
      </>
    ) : (
      <>
        <Button type="submit" tone={step === "edit" ? "primary" : "danger"}>
          {step === "edit" ? "Approve with edits" : "Reject call"}
        </Button>
        <Button onClick={goBack}>Back</Button>
      </>
    );

  return (
    <PromptCard
      key={step}
      icon="shield"
      agent={agent}
      request="Approval needed"
      title={title === name ? name : `${title} (${name})`}
      onSubmit={submit}
      actions={actions}
    >
      {step === "edit" ? (
        <JsonField autoFocus label="Arguments, as JSON" text={edited} onChange={setEdited} />
      ) : (
        <Arguments values={approval.arguments} />
      )}
      {step === "reject" && (
        <label className="tl-field">
          <span>Reason (optional)</span>
          <input
            className="tl-input"
            // biome-ignore lint/a11y/noAutofocus: it takes the place of the button that was just pressed
            autoFocus
            placeholder="Why not, or what to do instead"
            value={reason}
            onChange={(event) => setReason(event.target.value)}
          />
        </label>
      )}
    </PromptCard>
  );
}

function Arguments({ values }: { values: PendingTool["arguments"] }): ReactNode {
  const entries = Object.entries(values);
  if (entries.length === 0) return <p className="tl-hint">No arguments</p>;
  return (
    <dl className="tl-arguments" tabIndex={0}>
      {entries.map(([key, value]) => (
        <Fragment key={key}>
          <dt>{reveal(key)}</dt>
          <dd>{reveal(typeof value === "string" && value ? value : JSON.stringify(value, null, 2))}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
