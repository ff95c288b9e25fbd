import { useEffect, useMemo, useRef, useState } from "react";
import type { ChatController, ChatModelAdapter, ChatState, CreateChatControllerOptions } from "../chat.js";
import { createChatController } from "../controller.js";
import { initialState } from "../conversation/view.js";
import { emptyList } from "../list.js";
import type {
  ConnectionStatus,
  ConversationActions,
  ConversationListActions,
  ConversationListState,
  ConversationOptions,
  ConversationState,
} from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import { immediate, useFramedState } from "./frames.js";
import { useLatest } from "./latest.js";
import { useClient } from "./provider.js";

export type UseConversationResult = ConversationState & ConversationActions;
export type UseConversationsResult = ConversationListState & ConversationListActions;
export type UseChatControllerResult = ChatState & Pick<ChatController, "send" | "retryLast" | "cancel">;

export interface AgentSubscriptionOptions {
  /** Leave it out for the events of every conversation. With null there are none. */
  conversationId?: string | null;
  handleAgentEvent(event: AgentEvent): void;
}

/** A conversation's state and methods. With no `id` it is a new one, which lasts until `id` changes. */
export function useConversation(id?: string, options?: Omit<ConversationOptions, "lazy">): UseConversationResult {
  const client = useClient();
  const latest = useLatest(options);
  const [conversation, actions, serverState] = useMemo(() => {
    const conversation = client.conversation(id, {
      lazy: true,
      get agent() {
        return latest.current?.agent;
      },
      get tools() {
        return latest.current?.tools;
      },
    });
    const { id: _, messages$, status$, error$, state$, connection$, getState, destroy, ...methods } = conversation;
    // An id made up on the server would not be the browser's.
    return [conversation, immediate(methods), initialState(id ?? "", id == null)] as const;
  }, [client, id, latest]);
  // Subscribing again offers a waiting call to a tool that has only now been given.
  const state = useFramedState(conversation, serverState, Object.keys(options?.tools ?? {}).join());
  return useMemo(() => ({ ...state, ...actions }), [state, actions]);
}

/** The user's conversations, newest first and kept current. */
export function useConversations(): UseConversationsResult {
  const list = useClient().conversations();
  const state = useFramedState(list, emptyList);
  return useMemo(
    () => ({ ...state, loadMore: list.loadMore, rename: list.rename, delete: list.delete }),
    [state, list],
  );
}

export function useConnection(): ConnectionStatus {
  const client = useClient();
  const source = useMemo(() => ({ state$: client.connection$, getState: client.getConnection }), [client]);
  return useFramedState(source, "connecting");
}

/** Hands over a conversation's raw events as they arrive. Changing either option costs nothing. */
export function useAgentSubscription(options: AgentSubscriptionOptions): void {
  const client = useClient();
  const latest = useLatest(options);
  useEffect(() => {
    const subscription = client.events$.subscribe((event) => {
      const { conversationId = event.conversationId, handleAgentEvent } = latest.current;
      if (conversationId === event.conversationId) handleAgentEvent(event);
    });
    return () => subscription.unsubscribe();
  }, [client, latest]);
}

/** A chat with any model, with no server. Each request uses the latest adapter, and `options` are read once. */
export function useChatController(
  adapter: ChatModelAdapter,
  options?: CreateChatControllerOptions,
): UseChatControllerResult {
  const latest = useLatest(adapter);
  const [[controller, actions, serverState]] = useState(() => {
    const controller = createChatController({ complete: (request) => latest.current.complete(request) }, options);
    const { send, retryLast, cancel } = controller;
    return [controller, immediate({ send, retryLast, cancel }), controller.getState()] as const;
  });
  const mounted = useRef(false);
  useEffect(() => {
    mounted.current = true;
    return () => {
      mounted.current = false;
      // StrictMode mounts again at once, and that must not stop a reply.
      queueMicrotask(() => mounted.current || controller.cancel());
    };
  }, [controller]);
  const state = useFramedState(controller, serverState);
  return useMemo(() => ({ ...state, ...actions }), [state, actions]);
}
