import { useCallback, useEffect, useRef, useSyncExternalStore } from "react";
import type { ConversationState } from "../../types.js";

// Drafts are kept in session storage: they outlast a reload, and do not wait in a shared browser for its next user.
const PREFIX = "throughline:draft:";
const drafts = new Map<string, string>();
const listeners = new Set<() => void>();

function read(key: string): string {
  try {
    return drafts.get(key) ?? sessionStorage.getItem(PREFIX + key) ?? "";
  } catch {
    return "";
  }
}

function write(key: string, text: string): void {
  drafts.set(key, text);
  try {
    if (text) sessionStorage.setItem(PREFIX + key, text);
    else sessionStorage.removeItem(PREFIX + key);
  } catch {
    // Storage is full or forbidden, so this draft lasts only as long as the page.
  }
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useDraft(key: string): [text: string, setText: (text: string) => void] {
  const text = useSyncExternalStore(
    subscribe,
    () => read(key),
    () => "",
  );
  return [text, useCallback((next) => write(key, next), [key])];
}

/** Puts text into a draft, ahead of whatever is there. */
export function restoreDraft(key: string, text: string): void {
  write(key, [text, read(key)].filter(Boolean).join("\n\n"));
}

/** Forgets every draft of this tab. Call it when the user signs out. */
export function clearDrafts(): void {
  drafts.clear();
  try {
    for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  } catch {
    // Storage is forbidden, so it holds none.
  }
  for (const listener of listeners) listener();
}

/** Notes messages that the server has not confirmed. Those that a reload has lost go back into the draft. */
export function useUnsentRescue({ id, ready, messages, queued }: ConversationState): void {
  const key = `${id}/unsent`;
  const unsent = messages.filter(({ delivery }) => delivery).map(({ id, content }) => [id, content]);
  const note = unsent.length > 0 ? JSON.stringify(unsent) : "";
  const rescued = useRef<string>(undefined);

  useEffect(() => {
    if (!ready) return;
    if (rescued.current !== key) {
      rescued.current = key;
      const known = new Set([...messages, ...queued.map(({ message }) => message)].map((message) => message.id));
      const noted: [string, string][] = JSON.parse(read(key) || "[]");
      for (const [messageId, content] of noted.reverse()) if (!known.has(messageId)) restoreDraft(id, content);
    }
    if (read(key) !== note) write(key, note);
  });
}
