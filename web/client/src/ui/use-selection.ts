import { useCallback, useState } from "react";
import { useLatest } from "../react/latest.js";

export interface Selection {
  activeId: string | null;
  /** Changes whenever another conversation is opened, but not when a new one gets its first message. */
  visit: number;
  open(id: string | null): void;
  /** Tells that the new conversation has got its first message. */
  start(id: string): void;
}

interface Visit {
  count: number;
  startedId?: string;
  seenId: string | null;
}

/** Which conversation is open: `controlledId`, unless that is undefined. */
export function useSelection(
  controlledId: string | null | undefined,
  onChange?: (id: string | null) => void,
): Selection {
  const [ownId, setOwnId] = useState<string | null>(null);
  const activeId = controlledId === undefined ? ownId : controlledId;
  const [visit, setVisit] = useState<Visit>({ count: 0, seenId: activeId });
  if (activeId !== visit.seenId) {
    const next = activeId === visit.startedId ? visit : { count: visit.count + 1 };
    setVisit({ ...next, seenId: activeId });
  }

  const latestOnChange = useLatest(onChange);
  const open = useCallback(
    (id: string | null) => {
      setOwnId(id);
      latestOnChange.current?.(id);
    },
    [latestOnChange],
  );
  const start = useCallback(
    (startedId: string) => {
      setVisit((current) => ({ ...current, startedId }));
      open(startedId);
    },
    [open],
  );

  // A router may take a while to hand back the id of a conversation that has just started.
  return { activeId: activeId ?? visit.startedId ?? null, visit: visit.count, open, start };
}
