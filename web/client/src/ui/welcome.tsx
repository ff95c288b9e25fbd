import type { ReactNode } from "react";
import { Button } from "./buttons.js";
import { Icon } from "./icon.js";

export interface WelcomeOptions {
  /** Shown in an empty conversation, in place of the greeting. */
  welcome?: ReactNode;
  /** Messages that one click sends, offered in an empty conversation. */
  starters?: string[];
  /** Agents that the user may choose from for a new conversation, if more than one. */
  agents?: string[];
}

interface WelcomeProps extends WelcomeOptions {
  agent: string | undefined;
  onAgentChange(agent: string): void;
  onSend(text: string): void;
}

export function Welcome({
  welcome,
  starters = [],
  agents = [],
  agent,
  onAgentChange,
  onSend,
}: WelcomeProps): ReactNode {
  return (
    <div className="tl-welcome">
      {welcome ?? <h2>How can I help?</h2>}
      {agents.length > 1 && (
        <label className="tl-agent">
          <span>Agent</span>
          <select className="tl-input" value={agent} onChange={(event) => onAgentChange(event.target.value)}>
            {agents.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
          <Icon name="chevron" />
        </label>
      )}
      {starters.length > 0 && (
        <div className="tl-starters">
          {starters.map((text) => (
            <Button key={text} onClick={() => onSend(text)}>
              {text}
            </Button>
          ))}
        </div>
      )}
    </div>
  );
}
