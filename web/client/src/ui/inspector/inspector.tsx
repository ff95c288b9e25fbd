import { memo, type ReactNode, useState } from "react";
import type { ConversationState } from "../../types.js";
import type { AgentEvent } from "../../wire.generated.js";
import { Button, IconButton } from "../buttons.js";
import { Disclosure } from "../disclosure.js";
import { JsonBlock } from "../markdown/code-block.js";
import { useFollow } from "../transcript/use-follow.js";
import { type LogEntry, useEventLog } from "./event-log.js";

export interface InspectorProps {
  conversation: ConversationState;
  /** A closed inspector draws nothing, but goes on recording. The default is true. */
  open?: boolean;
  onClose?: () => void;
}

/** A conversation's raw events and its session state, live. */
export function Inspector({ conversation, open = true, onClose }: InspectorProps): ReactNode {
  const [view, setView] = useState<"Events" | "State">("Events");
  const { entries, clear } = useEventLog(conversation.id, open);
  if (!open) return null;

  const { connection, status, usage } = conversation;
  const facts = {
    Connection: connection,
    Status: status,
    "Tokens in": usage.inputTokens,
    "Tokens out": usage.outputTokens,
  };
  return (
    <aside className="tl-inspector" aria-label="Inspector">
      <div className="tl-bar">
        <h2>Inspector</h2>
        {onClose && <IconButton icon="close" label="Close the inspector" onClick={onClose} />}
      </div>
      <dl className="tl-facts">
        {Object.entries(facts).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value.toLocaleString()}</dd>
          </div>
        ))}
      </dl>
      <div className="tl-views">
        {(["Events", "State"] as const).map((name) => (
          <Button key={name} tone="quiet" aria-pressed={view === name} onClick={() => setView(name)}>
            {name}
          </Button>
        ))}
        {view === "Events" && <IconButton icon="trash" label="Clear the events" onClick={clear} />}
      </div>
      {view === "Events" ? <Events entries={entries} /> : <State conversation={conversation} />}
    </aside>
  );
}

function Events({ entries }: { entries: LogEntry[] }): ReactNode {
  const { viewport, content } = useFollow();
  return (
    <div ref={viewport} className="tl-scroller">
      <div ref={content}>
        {entries.length === 0 && <p className="tl-hint">Events appear here as they arrive.</p>}
        {entries.map((entry) => (
          <Entry key={entry.key} entry={entry} />
        ))}
      </div>
    </div>
  );
}

const Entry = memo(function Entry({ entry: { first, events, count } }: { entry: LogEntry }): ReactNode {
  const summary = (
    <>
      <span className="tl-position" title="epoch.seq">
        {first.epoch}.{first.seq}
      </span>{" "}
      <strong>{first.type}</strong> <span className="tl-one-line">{count > 1 ? `×${count}` : gist(first)}</span>
    </>
  );
  return (
    <Disclosure className="tl-entry" summary={summary}>
      <JsonBlock label={count > 1 ? `Last ${events.length} events` : "Event"} value={count > 1 ? events : first} />
    </Disclosure>
  );
});

function gist(event: AgentEvent): string {
  const parts = [
    "name" in event && event.name,
    "status" in event && event.status,
    "message" in event && event.message.role,
  ];
  return parts.filter(Boolean).join(" ");
}

function State({ conversation }: { conversation: ConversationState }): ReactNode {
  const fields = Object.entries(conversation).filter(([, value]) => typeof value !== "function");
  return (
    <div className="tl-scroller">
      {fields.map(([name, value]) => (
        <Field key={name} name={name} value={value} />
      ))}
    </div>
  );
}

/** A list unfolds item by item, so a token redraws one message's JSON and not the whole transcript's. */
const Field = memo(function Field({ name, value }: { name: string; value: unknown }): ReactNode {
  const shown = value instanceof Error ? { ...value, message: value.message } : value;
  const items: [string, unknown][] = Array.isArray(shown) ? Object.entries(shown) : [];
  const summary = (
    <>
      <strong>{name}</strong>{" "}
      <span className="tl-one-line">
        {Array.isArray(shown) ? `[${items.length}]` : JSON.stringify(shown)?.slice(0, 80)}
      </span>
    </>
  );
  return (
    <Disclosure className="tl-entry" summary={summary}>
      {items.length > 0 ? (
        items.map(([index, item]) => <Field key={index} name={index} value={item} />)
      ) : (
        <JsonBlock label="Value" value={shown ?? null} />
      )}
    </Disclosure>
  );
});
