import { useCallback, useEffect, useState } from "react";
import { isTransient } from "../../error.js";
import { useAgentSubscription, useClient } from "../../react/index.js";
import type { ConversationState } from "../../types.js";
import type { FileContent, FileEntry, FileList } from "../../wire.generated.js";
import { activityOf } from "../calls/agent-progress.js";
import { hasRested } from "../runs.js";

const RETRY_MS = 3000;
const NONE: FileEntry[] = [];

export type ReadFile = (file: FileEntry) => Promise<string>;

/** A conversation's files. No event tells of a change, so they are listed again whenever a tool may have made one. */
export function useFiles(conversation: ConversationState): { files: FileEntry[]; read: ReadFile } {
  const { id, messages, connection } = conversation;
  const { request } = useClient();
  const route = `conversations/${encodeURIComponent(id)}`;
  const [listed, setListed] = useState({ route, files: NONE });
  const [round, setRound] = useState(0);
  useAgentSubscription({
    // Another conversation's run may have changed files that the two share.
    handleAgentEvent(event) {
      if (hasRested(event) && event.conversationId !== id) setRound((count) => count + 1);
    },
  });

  const canList = connection === "live" && messages.some(({ delivery }) => !delivery);
  const toolWork = describeToolWork(conversation);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `toolWork` and `round` say when the list may be stale
  useEffect(() => {
    if (!canList) return;
    let isCurrent = true;
    let retry: ReturnType<typeof setTimeout> | undefined;
    request<FileList>(`${route}/files`).then(
      ({ files }) => isCurrent && setListed({ route, files }),
      (error) => {
        if (isCurrent && isTransient(error)) retry = setTimeout(() => setRound((count) => count + 1), RETRY_MS);
      },
    );
    return () => {
      isCurrent = false;
      clearTimeout(retry);
    };
  }, [request, route, canList, toolWork, round]);

  const read = useCallback<ReadFile>(
    async ({ path, shared }) => {
      const query = new URLSearchParams({ path, shared: String(shared) });
      return (await request<FileContent>(`${route}/file?${query}`)).content;
    },
    [request, route],
  );
  return { files: listed.route === route && messages.length > 0 ? listed.files : NONE, read };
}

/** Changes whenever a call ends or pauses, a sub-agent's included. */
function describeToolWork({ messages }: ConversationState): string {
  const calls = messages.findLast(({ toolCalls, streaming }) => toolCalls?.length && !streaming)?.toolCalls ?? [];
  return calls
    .flatMap((call) => [call, ...(activityOf(call)?.calls ?? [])])
    .map(({ callId, status }) => (status === "identified" || status === "executing" ? callId : callId + status))
    .join();
}
