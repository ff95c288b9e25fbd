import { useCallback, useState } from "react";
import { useLatest } from "../react/latest.js";

export interface Selection {
  activeId: string | null;
  /** Changes whenever another conversation is opened, but not when a new one gets its first message. */
  visit: number;
  /** The id that this visit began with, which is null for a new conversation. */
  openedId: string | null;
  hasStarted: boolean;
  open(id: string | null): void;
  /** Tells that the new conversation has got its first message. */
  start(id: string): void;
}

interface Visit {
  count: number;
  openedId: string | null;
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
  const [visit, setVisit] = useState<Visit>({ count: 0, openedId: activeId, seenId: activeId });
  if (activeId !== visit.seenId) {
    const next = activeId === visit.startedId ? visit : { count: visit.count + 1, openedId: activeId };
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

  const { count, openedId, startedId } = visit;
  return { activeId, visit: count, openedId, hasStarted: (openedId ?? startedId) !== undefined, open, start };
}
