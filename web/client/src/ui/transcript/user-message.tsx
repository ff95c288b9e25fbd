import { memo, type ReactNode, useState } from "react";
import type { ConversationActions, ConversationMessage } from "../../types.js";
import { Button, CopyButton } from "../buttons.js";
import { Failure } from "../failure.js";

export interface UserMessageProps extends Pick<ConversationActions, "resend"> {
  message: ConversationMessage;
  /** Takes a message that failed out of the transcript, and gives its text back to the user. */
  onEdit(message: ConversationMessage): void;
}

export const UserMessage = memo(function UserMessage({ message, resend, onEdit }: UserMessageProps): ReactNode {
  const { id, content, delivery, refusal } = message;
  return (
    <article className="tl-message" data-role="user" data-delivery={delivery}>
      <h2 className="tl-unseen">You said</h2>
      <Bubble text={content} />
      {delivery === "failed" ? (
        <Failure text={`Not sent: ${refusal?.message}`}>
          <Button onClick={() => resend(id)}>Send again</Button>
          <Button onClick={() => onEdit(message)}>Edit</Button>
        </Failure>
      ) : (
        <div className="tl-actions">
          {delivery ? <span className="tl-sending">Sending…</span> : <CopyButton label="Copy message" text={content} />}
        </div>
      )}
    </article>
  );
});

const FOLD_LENGTH = 2000;
const FOLD_LINES = 20;

/** A pasted document is folded, so that it neither buries the reply nor has to be laid out. */
function Bubble({ text }: { text: string }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const isLong = text.length > FOLD_LENGTH || text.split("\n").length > FOLD_LINES;
  const isFolded = isLong && !isOpen;
  return (
    <div className="tl-bubble">
      <div dir="auto" data-folded={isFolded}>
        {isFolded ? text.slice(0, FOLD_LENGTH) : text}
      </div>
      {isLong && (
        <Button tone="quiet" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? "Show less" : "Show all"}
        </Button>
      )}
    </div>
  );
}
