import { useCallback, useMemo, useSyncExternalStore } from "react";
import type { Attachment } from "../../wire.generated.js";

// Drafts are kept in session storage: they outlast a reload, and do not wait in a shared browser for its next user.
const PREFIX = "throughline:draft:";
const drafts = new Map<string, string>();
const listeners = new Set<() => void>();
const clearers = new Set<() => void>();

export function readDraft(key: string): string {
  try {
    return drafts.get(key) ?? sessionStorage.getItem(PREFIX + key) ?? "";
  } catch {
    return "";
  }
}

export function writeDraft(key: string, text: string): void {
  drafts.set(key, text);
  try {
    if (text) sessionStorage.setItem(PREFIX + key, text);
    else sessionStorage.removeItem(PREFIX + key);
  } catch {
    // Storage is full or forbidden, so this draft lasts only as long as the page.
  }
  notify();
}

export function notify(): void {
  for (const listener of listeners) listener();
}

export function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useDraft(key: string): [text: string, setText: (text: string) => void] {
  const text = useSyncExternalStore(
    subscribe,
    () => readDraft(key),
    () => "",
  );
  return [text, useCallback((next) => writeDraft(key, next), [key])];
}

/** The draft of an edit. No id has a slash. */
export const editKey = (messageId: string): string => `${messageId}/edit`;
/** Holds the id of the message whose editor is open. */
export const editingKey = (conversationId: string): string => `${conversationId}/editing`;
const filesKey = (key: string): string => `${key}/files`;

/** The files of a draft that have been uploaded. */
export function attachedTo(key: string): Attachment[] {
  return JSON.parse(readDraft(filesKey(key)) || "[]");
}

export function useAttached(key: string): Attachment[] {
  const [json] = useDraft(filesKey(key));
  return useMemo(() => JSON.parse(json || "[]"), [json]);
}

/** A file that is given twice is kept once. */
export function setAttached(key: string, attachments: Attachment[]): void {
  const distinct = [...new Map(attachments.map((file) => [file.id, file])).values()];
  writeDraft(filesKey(key), distinct.length > 0 ? JSON.stringify(distinct) : "");
}

export function hasDraft(key: string): boolean {
  return !!(readDraft(key) || readDraft(filesKey(key)));
}

/** Puts text and files into a draft, ahead of whatever is there. */
export function restoreDraft(key: string, text: string, attachments: Attachment[] = []): void {
  setAttached(key, [...attachments, ...attachedTo(key)]);
  writeDraft(key, [text, readDraft(key)].filter(Boolean).join("\n\n"));
}

/** Gives an edit that was not sent back to its message's editor, and opens that. */
export function restoreEdit(conversationId: string, messageId: string, text: string, attachments: Attachment[]): void {
  restoreDraft(editKey(messageId), text, attachments);
  writeDraft(editingKey(conversationId), messageId);
}

/** Has `clearDrafts` call a function, until the one that it gives is called. */
export function onClear(clear: () => void): () => void {
  clearers.add(clear);
  return () => clearers.delete(clear);
}

/** Forgets every draft of this tab. Call it when the user signs out. */
export function clearDrafts(): void {
  for (const clear of clearers) clear();
  drafts.clear();
  try {
    for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  } catch {
    // Storage is forbidden, so it holds none.
  }
  notify();
}
