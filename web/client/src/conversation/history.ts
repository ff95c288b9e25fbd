import { unlessEqual } from "../identity.js";
import { hasEnded } from "../reducer.js";
import type { Message, MessagePage } from "../wire.generated.js";

/**
 * Puts a snapshot's messages in place of those held. Older pages stay if they reach the snapshot, and a message that
 * has not changed keeps its identity.
 */
export const joinHistory = (held: MessagePage, snapshot: MessagePage): MessagePage => {
  const start = snapshot.hasMore ? held.messages.findIndex(({ id }) => id === snapshot.messages[0]?.id) : 0;
  let older = held.messages.slice(0, Math.max(start, 0));
  // A call that was open may have changed since, and the snapshot does not say.
  if (older.some(({ toolCalls }) => toolCalls?.some((call) => !hasEnded(call)))) older = [];
  const kept = (message: Message) =>
    unlessEqual(
      held.messages.findLast(({ id }) => id === message.id),
      message,
    );
  return {
    messages: [...older, ...snapshot.messages.map(kept)],
    hasMore: older.length ? held.hasMore : snapshot.hasMore,
  };
};
