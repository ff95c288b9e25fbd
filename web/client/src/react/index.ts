import type { ReactElement, ReactNode } from "react";
import type { ChatController, ChatModelAdapter, ChatState, CreateChatControllerOptions } from "../chat.js";
import type {
  Client,
  ClientOptions,
  ConnectionStatus,
  ConversationActions,
  ConversationListActions,
  ConversationListState,
  ConversationOptions,
  ConversationState,
} from "../types.js";
import type { AgentEvent } from "../wire.generated.js";

export type ThroughlineProviderProps = ({ client: Client } | ClientOptions) & { children?: ReactNode };
export type UseConversationResult = ConversationState & ConversationActions;
export type UseConversationsResult = ConversationListState & ConversationListActions;
export type UseChatControllerResult = ChatState & Pick<ChatController, "send" | "retryLast" | "cancel">;
export interface AgentSubscriptionOptions {
  /** Leave it out for the events of every conversation. With null there are none. */
  conversationId?: string | null;
  handleAgentEvent(event: AgentEvent): void;
}

export declare function ThroughlineProvider(props: ThroughlineProviderProps): ReactElement;
export declare function useClient(): Client;
export declare function useConnection(): ConnectionStatus;
export declare function useConversation(id?: string, options?: ConversationOptions): UseConversationResult;
export declare function useConversations(): UseConversationsResult;
export declare function useAgentSubscription(options: AgentSubscriptionOptions): void;
export declare function useChatController(
  adapter: ChatModelAdapter,
  options?: CreateChatControllerOptions,
): UseChatControllerResult;
