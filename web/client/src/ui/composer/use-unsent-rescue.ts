import { useEffect, useRef } from "react";
import type { ConversationState } from "../../types.js";
import type { Attachment } from "../../wire.generated.js";
import { readDraft, restoreDraft, restoreEdit, writeDraft } from "./drafts.js";

type Unsent = [id: string, text: string, attachments: Attachment[], replaces: string];

/** Notes messages that the server has not confirmed. Those that a reload has lost go back to where they were written. */
export function useUnsentRescue({ id, ready, messages, queued }: ConversationState, draftKey: string): void {
  const key = `${id}/unsent`;
  const unsent = messages
    .filter(({ delivery }) => delivery)
    .map(({ id, content, attachments = [], replaces = "" }): Unsent => [id, content, attachments, replaces]);
  const note = unsent.length > 0 ? JSON.stringify(unsent) : "";
  const rescued = useRef<string>(undefined);

  useEffect(() => {
    if (!ready) return;
    if (rescued.current !== key) {
      rescued.current = key;
      const known = new Set([...messages, ...queued.map(({ message }) => message)].map((message) => message.id));
      const noted: Unsent[] = JSON.parse(readDraft(key) || "[]");
      for (const [messageId, text, attachments, replaces] of noted.reverse()) {
        if (known.has(messageId)) continue;
        if (known.has(replaces)) restoreEdit(id, replaces, text, attachments);
        else restoreDraft(draftKey, text, attachments);
      }
    }
    if (readDraft(key) !== note) writeDraft(key, note);
  });
}
