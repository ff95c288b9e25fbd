import { memo, type ReactNode, type Ref } from "react";
import { Icon } from "../icon.js";
import { submitOnEnter } from "../keys.js";
import { useDraft } from "./drafts.js";

export interface ComposerProps {
  /** Names the draft, which is kept when the composer goes away or the page reloads. */
  draftKey: string;
  onSend(text: string): void;
  /** Shows a Stop button. */
  onStop?: (() => void) | undefined;
  placeholder?: string | undefined;
  inputRef?: Ref<HTMLTextAreaElement>;
}

export const Composer = memo(function Composer(props: ComposerProps): ReactNode {
  const { draftKey, onSend, onStop, placeholder = "Send a message", inputRef } = props;
  const [text, setText] = useDraft(draftKey);
  const isBlank = text.trim() === "";
  return (
    <form
      className="tl-composer"
      onSubmit={(event) => {
        event.preventDefault();
        if (isBlank) return;
        setText("");
        onSend(text);
        event.currentTarget.querySelector("textarea")?.focus();
      }}
    >
      <textarea
        ref={inputRef}
        dir="auto"
        rows={1}
        aria-label="Message"
        placeholder={placeholder}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={submitOnEnter}
      />
      {onStop && (
        <button
          type="button"
          className="tl-round-button"
          aria-label="Stop"
          title="Stop"
          data-secondary={!isBlank || undefined}
          onClick={(event) => {
            // Stop appears where Send was, under the second half of a double click.
            if (event.detail < 2) onStop();
            event.currentTarget.form?.querySelector("textarea")?.focus();
          }}
        >
          <Icon name="stop" />
        </button>
      )}
      {!(onStop && isBlank) && (
        <button type="submit" className="tl-round-button" aria-label="Send" title="Send" disabled={isBlank}>
          <Icon name="up" />
        </button>
      )}
    </form>
  );
});
