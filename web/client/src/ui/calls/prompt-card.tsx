import { type ReactNode, useId } from "react";
import { Failure } from "../failure.js";
import { Icon, type IconName } from "../icon.js";
import { useCommand } from "../use-command.js";

interface PromptCardProps {
  icon: IconName;
  /** What is wanted of the user. */
  request: string;
  /** The sub-agent that asks, if one does. */
  agent: string | undefined;
  title: string;
  /** Gives the reply. It gets the `value` of the submit button that was used, and may throw to refuse. */
  onSubmit(choice: string | undefined): unknown;
  actions: ReactNode;
  children: ReactNode;
}

/** The frame of every card that waits for a person. A refusal is shown on it, and what was entered stays. */
export function PromptCard({ icon, request, agent, title, onSubmit, actions, children }: PromptCardProps): ReactNode {
  const { isBusy, failure, run } = useCommand();
  const headingId = useId();
  return (
    <form
      className="tl-prompt"
      data-busy={isBusy || undefined}
      onClickCapture={(event) => {
        // The second half of a double click may land on the next card, which has moved into this one's place.
        if (event.detail < 2 || !(event.target as Element).closest("button")) return;
        event.preventDefault();
        event.stopPropagation();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        const button = (event.nativeEvent as SubmitEvent).submitter as HTMLButtonElement | null;
        if (!isBusy) run(() => onSubmit(button?.value));
      }}
    >
      <fieldset aria-labelledby={headingId}>
        <div id={headingId}>
          <div className="tl-prompt-request">
            <Icon name={isBusy ? "spinner" : icon} />
            {agent ? `${request} · ${agent}` : request}
          </div>
          <div className="tl-prompt-title" dir="auto">
            {title}
          </div>
        </div>
        {children}
        <Failure text={failure} />
        <div className="tl-buttons">{actions}</div>
      </fieldset>
    </form>
  );
}
