import type { AgentEvent, Message, Reply, Run } from "./operations.ts";

export interface Conversation {
  title: string | null;
  messages: Message[];
  streaming: Reply | null;
  run: Run | null;
  epoch: number;
  seq: number;
  /** An event was missed, so only a snapshot will do. */
  hasGap: boolean;
}

export const EMPTY: Conversation = {
  title: null,
  messages: [],
  streaming: null,
  run: null,
  epoch: 0,
  seq: 0,
  hasGap: false,
};

/** Takes events in order, and each of them once. */
export function receive(state: Conversation, event: AgentEvent): Conversation {
  const { epoch, seq } = event;
  const ahead = epoch - state.epoch || seq - state.seq;
  if (event.__typename === "AgentSnapshotEvent") {
    const { title, messages, streaming } = event;
    return ahead < 0 ? state : { title, messages, streaming, run: event, epoch, seq, hasGap: false };
  }
  // The reply is repeated after a tool event, at that event's position.
  if (ahead < 0 || (ahead === 0 && event.__typename !== "AgentStreamingDeltaEvent")) return state;
  if (epoch !== state.epoch || (event.fromSeq ?? seq) > state.seq + 1) return { ...state, hasGap: true };
  return { ...state, ...change(state, event), epoch, seq };
}

function change({ messages, streaming }: Conversation, event: AgentEvent): Partial<Conversation> {
  switch (event.__typename) {
    case "AgentStatusChangedEvent":
      return { run: event };
    case "AgentStreamingDeltaEvent":
      return messages.some(({ id }) => id === event.streamId) ? {} : { streaming: event.streamingDelta };
    case "AgentStreamingCompleteEvent":
      return event.saved ? {} : { streaming: null };
    case "AgentMessageSavedEvent":
      return { messages: [...messages, event.message], streaming: event.streamId ? null : streaming };
    case "AgentMessageUpdatedEvent":
      return { messages: messages.map((message) => (message.id === event.message.id ? event.message : message)) };
    case "AgentMessageRemovedEvent":
      return { messages: messages.filter(({ id }) => id !== event.messageId) };
    case "AgentToolExecutionUpdateEvent": {
      const update = (calls: Reply["toolCalls"]) => calls?.map((call) => (call.callId === event.callId ? event : call));
      return { messages: messages.map((message) => ({ ...message, toolCalls: update(message.toolCalls) ?? null })) };
    }
    case "AgentTitleGeneratedEvent":
      return { title: event.title };
    case "AgentConversationDeletedEvent":
      return EMPTY;
    default:
      return {};
  }
}
