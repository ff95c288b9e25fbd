import { useMemo, useRef, useState } from "react";
import type { ThroughlineError } from "../../error.js";
import { randomId } from "../../ids.js";
import type { UseConversationResult } from "../../react/index.js";
import { useLatest } from "../../react/latest.js";
import type { ConversationMessage } from "../../types.js";
import type { Attachment } from "../../wire.generated.js";
import { dropUploads } from "../attachments/uploads.js";
import {
  editingKey,
  editKey,
  hasDraft,
  restoreDraft,
  restoreEdit,
  setAttached,
  useDraft,
  writeDraft,
} from "../composer/drafts.js";
import { isRunning } from "../runs.js";

/** What a message's own controls do. It keeps its identity, so that a run redraws no older message. */
export interface Branching {
  openEditor(message: ConversationMessage): void;
  closeEditor(id: string): void;
  submitEdit(id: string, text: string, attachments: Attachment[]): void;
  regenerate(id: string): void;
  selectVersion(from: string, to: string): void;
  /** As `retryLast`, but after a regeneration that came to nothing, it asks for that reply again. */
  retry(): Promise<void>;
}

interface Refusal {
  messageId: string;
  error: ThroughlineError;
  /** The run at the time. */
  runId: string | null;
}

/** A refusal is stale once another run has begun, or once the run that was in its way is over. */
function stands({ error, runId }: Refusal, conversation: UseConversationResult): boolean {
  const isBusy = isRunning(conversation.status) || conversation.queued.length > 0;
  return runId === conversation.runId && (error.code !== "busy" || isBusy);
}

export function useBranching(conversation: UseConversationResult): {
  branching: Branching;
  /** The message whose editor is open. It is kept with the drafts, and so outlasts a reload. */
  editingId: string;
  refusal: Refusal | undefined;
} {
  const [editingId, setEditingId] = useDraft(editingKey(conversation.id));
  const [refusal, setRefusal] = useState<Refusal>();
  if (refusal && !stands(refusal, conversation)) setRefusal(undefined);
  const latest = useLatest(conversation);
  /** The reply that was last regenerated, and the end of its branch, which comes back if nothing takes its place. */
  const regenerated = useRef<{ id: string; endId: string | undefined }>(undefined);

  const branching = useMemo((): Branching => {
    const endOfBranch = (): string | undefined => latest.current.messages.at(-1)?.id;
    function attempt(messageId: string, answer: Promise<void>, onRefusal?: () => void): void {
      setRefusal(undefined);
      answer.catch((error) => {
        setRefusal({ messageId, error, runId: latest.current.runId });
        onRefusal?.();
      });
    }
    return {
      openEditor({ id, content, attachments }) {
        if (!hasDraft(editKey(id))) restoreDraft(editKey(id), content, attachments);
        setEditingId(id);
      },
      closeEditor(id) {
        writeDraft(editKey(id), "");
        setAttached(editKey(id), []);
        dropUploads(editKey(id));
        setEditingId("");
        setRefusal(undefined);
      },
      submitEdit(id, text, attachments) {
        const { edit, discard } = latest.current;
        const messageId = randomId();
        setEditingId("");
        attempt(id, edit(id, text, { messageId, attachments, whenBusy: "interrupt" }), () => {
          // With no message left to hold the editor, the text stays in the transcript as a failed send.
          if (!latest.current.messages.some((message) => message.id === id)) return;
          restoreEdit(latest.current.id, id, text, attachments);
          discard(messageId);
        });
      },
      regenerate(id) {
        regenerated.current = { id, endId: endOfBranch() };
        attempt(id, latest.current.regenerate(id));
      },
      retry() {
        const { id, endId } = regenerated.current ?? {};
        setRefusal(undefined);
        return id && endId === endOfBranch() ? latest.current.regenerate(id) : latest.current.retryLast();
      },
      selectVersion: (from, to) => attempt(from, latest.current.selectVersion(to)),
    };
  }, [latest, setEditingId]);

  return { branching, editingId, refusal };
}

/** An edit that is on its way stands in the place of the branch that it leaves. */
export function withEditInPlace(messages: ConversationMessage[]): ConversationMessage[] {
  let start = messages.length;
  while (messages[start - 1]?.delivery) start--;
  const unsent = messages.slice(start);
  const replaced = unsent.find(({ replaces, delivery }) => replaces && delivery === "sending")?.replaces;
  const cut = replaced ? messages.findIndex(({ id }) => id === replaced) : -1;
  return cut < 0 || cut >= start ? messages : [...messages.slice(0, cut), ...unsent];
}
