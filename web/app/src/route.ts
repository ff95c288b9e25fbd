import { useSyncExternalStore } from "react";

export function pathOf(conversationId: string | null): string {
  return conversationId === null ? "/" : `/c/${conversationId}`;
}

function currentId(): string | null {
  // Of an id's characters, only the colon is ever escaped.
  return /^\/c\/([\w.:-]{1,128})\/?$/.exec(location.pathname.replace(/%3A/gi, ":"))?.[1] ?? null;
}

function watch(listener: () => void): () => void {
  addEventListener("popstate", listener);
  return () => removeEventListener("popstate", listener);
}

export function useConversationId(): string | null {
  return useSyncExternalStore(watch, currentId);
}

export function goTo(conversationId: string | null): void {
  if (conversationId === currentId()) return;
  history.pushState(null, "", pathOf(conversationId));
  dispatchEvent(new PopStateEvent("popstate"));
}
