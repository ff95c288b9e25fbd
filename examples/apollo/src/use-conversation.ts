import { CombinedGraphQLErrors, type DocumentNode } from "@apollo/client";
import { useApolloClient, useReactiveVar, useSubscription } from "@apollo/client/react";
import { useCallback, useEffect, useReducer, useState } from "react";
import { isConnected } from "./client.ts";
import { type Conversation, EMPTY, receive } from "./conversation.ts";
import { EVENTS, SYNC } from "./operations.ts";

/** Resolves with whether the server accepted the mutation. */
export type Command = (mutation: DocumentNode, variables?: object) => Promise<boolean>;

export interface LiveConversation extends Conversation {
  connected: boolean;
  /** Why the last command was refused. */
  refusal: string | null;
  command: Command;
}

export function useConversation(conversationId: string): LiveConversation {
  const client = useApolloClient();
  const connected = useReactiveVar(isConnected);
  const [conversation, dispatch] = useReducer(receive, EMPTY);
  const [refusal, setRefusal] = useState<string | null>(null);

  // It has no variables, so it lasts as long as the page. `graphql-ws` sends it again on each new socket.
  useSubscription(EVENTS, {
    fetchPolicy: "no-cache",
    ignoreResults: true,
    onData({ data: { data } }) {
      if (data?.subscribeAgentEvents.conversationId === conversationId) dispatch(data.subscribeAgentEvents);
    },
    onError: ({ message }) => setRefusal(message),
  });

  const command = useCallback<Command>(
    async (mutation, variables) => {
      try {
        await client.mutate({ mutation, variables: { conversationId, ...variables } });
        setRefusal(null);
        return true;
      } catch (error) {
        const code = CombinedGraphQLErrors.is(error) && error.errors[0]?.extensions?.code;
        // There is nothing to sync until the first message.
        if (code !== "unknown_conversation") setRefusal((error as Error).message);
        return false;
      }
    },
    [client, conversationId],
  );

  // Events are not replayed, so each connection and each gap calls for a snapshot.
  useEffect(() => {
    if (connected) command(SYNC);
  }, [connected, command]);
  useEffect(() => {
    if (conversation.hasGap) command(SYNC);
  }, [conversation.hasGap, command]);

  return { ...conversation, connected, refusal, command };
}
