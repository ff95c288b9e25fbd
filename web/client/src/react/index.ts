"use client";

export {
  type AgentSubscriptionOptions,
  type UseChatControllerResult,
  type UseConversationResult,
  type UseConversationsResult,
  useAgentSubscription,
  useChatController,
  useConnection,
  useConversation,
  useConversations,
} from "./hooks.js";
export { ThroughlineProvider, type ThroughlineProviderProps, useClient } from "./provider.js";
