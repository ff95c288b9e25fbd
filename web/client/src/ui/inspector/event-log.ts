import { useRef, useState } from "react";
import { useAgentSubscription } from "../../react/index.js";
import type { AgentEvent } from "../../wire.generated.js";

/** One event, or a run of deltas of one stream. */
export interface LogEntry {
  key: number;
  first: AgentEvent;
  /** The newest events of the run. */
  events: AgentEvent[];
  count: number;
}

export interface EventLog {
  entries: LogEntry[];
  clear(): void;
}

const MOST_ENTRIES = 500;
const MOST_DELTAS = 50;

/** Records a conversation's events. It causes renders only while `isShown`, and then at most one a frame. */
export function useEventLog(conversationId: string, isShown: boolean): EventLog {
  const log = useRef({ entries: [] as LogEntry[], nextKey: 0, isDrawScheduled: false }).current;
  const [, setDrawn] = useState(log.entries);

  function draw(): void {
    log.isDrawScheduled = false;
    setDrawn(log.entries);
  }

  useAgentSubscription({
    conversationId,
    handleAgentEvent(event) {
      const last = log.entries.at(-1);
      const continues =
        event.type === "streaming_delta" && last?.first.type === event.type && last.first.streamId === event.streamId;
      log.entries = continues
        ? log.entries.with(-1, {
            ...last,
            events: [...last.events.slice(1 - MOST_DELTAS), event],
            count: last.count + 1,
          })
        : [...log.entries.slice(1 - MOST_ENTRIES), { key: log.nextKey++, first: event, events: [event], count: 1 }];
      if (!isShown || log.isDrawScheduled) return;
      log.isDrawScheduled = true;
      requestAnimationFrame(draw);
    },
  });

  return {
    entries: log.entries,
    clear() {
      log.entries = [];
      draw();
    },
  };
}
