import { memo, type ReactNode } from "react";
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
      <div className="tl-bubble" dir="auto">
        {content}
      </div>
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
