import { gql, type TypedDocumentNode } from "@apollo/client";

export interface Reply {
  content: string;
  toolCalls: { callId: string; displayText: string; status: string }[] | null;
}

export interface Message extends Reply {
  id: string;
  role: "system" | "user" | "assistant" | "tool";
}

export interface Question {
  callId: string;
  question: string;
  kind: "single_select" | "multi_select" | "freeform";
  options: { value: string; label: string }[];
  allowOther: boolean;
}

export interface PendingTool {
  callId: string;
  name: string;
  arguments: unknown;
  allowedDecisions: string[];
}

export interface Run {
  status: "idle" | "running" | "interrupted" | "cancelled" | "error";
  runId: string | null;
  error: { message: string } | null;
  toolApproval: { tools: PendingTool[] } | null;
  pendingQuestion: Question | null;
}

/** The members that the app reads. It gets the others too, with only their position. */
export type AgentEvent = { conversationId: string; epoch: number; seq: number; fromSeq?: number | null } & (
  | ({ __typename: "AgentSnapshotEvent"; title: string | null; messages: Message[]; streaming: Reply | null } & Run)
  | ({ __typename: "AgentStatusChangedEvent" } & Run)
  | { __typename: "AgentStreamingDeltaEvent"; streamId: string; streamingDelta: Reply }
  | { __typename: "AgentStreamingCompleteEvent"; saved: boolean }
  | { __typename: "AgentMessageSavedEvent" | "AgentMessageUpdatedEvent"; streamId?: string | null; message: Message }
  | { __typename: "AgentMessageRemovedEvent"; messageId: string }
  | { __typename: "AgentToolExecutionUpdateEvent"; callId: string; displayText: string; status: string }
  | { __typename: "AgentTitleGeneratedEvent"; title: string }
  | { __typename: "AgentConversationDeletedEvent" }
);

const REPLY = "content toolCalls { callId displayText status }";
const RUN = `
  status runId error { message }
  toolApproval { tools { callId name arguments allowedDecisions } }
  pendingQuestion { callId question kind options { value label } allowOther }`;

export const EVENTS: TypedDocumentNode<{ subscribeAgentEvents: AgentEvent }, Record<string, never>> = gql(`
  subscription Events {
    subscribeAgentEvents {
      ... on AgentEvent { conversationId epoch seq }
      ... on AgentSnapshotEvent { title messages { id role ${REPLY} } streaming { ${REPLY} } ${RUN} }
      ... on AgentStatusChangedEvent { ${RUN} }
      ... on AgentStreamingDeltaEvent { fromSeq streamId streamingDelta { ${REPLY} } }
      ... on AgentStreamingCompleteEvent { saved }
      ... on AgentMessageSavedEvent { streamId message { id role ${REPLY} } }
      ... on AgentMessageUpdatedEvent { message { id role ${REPLY} } }
      ... on AgentMessageRemovedEvent { messageId }
      ... on AgentToolExecutionUpdateEvent { callId displayText status }
      ... on AgentTitleGeneratedEvent { title }
    }
  }`);

export const SYNC = gql`
  mutation Sync($conversationId: ID!) { sync(conversationId: $conversationId) { status } }`;

export const SEND = gql`
  mutation Send($conversationId: ID!, $messageId: ID!, $content: String!) {
    sendMessage(conversationId: $conversationId, messageId: $messageId, content: $content) { status }
  }`;

export const CANCEL = gql`
  mutation Cancel($conversationId: ID!, $runId: ID) {
    cancel(conversationId: $conversationId, runId: $runId) { status }
  }`;

export const DECIDE = gql`
  mutation Decide($conversationId: ID!, $callId: ID!, $decision: DecisionKind!) {
    decisions(conversationId: $conversationId, callId: $callId, decision: $decision) { status }
  }`;

export const ANSWER = gql`
  mutation Answer($conversationId: ID!, $callId: ID!, $selected: [String!], $text: String) {
    answers(conversationId: $conversationId, callId: $callId, selected: $selected, text: $text) { status }
  }`;
