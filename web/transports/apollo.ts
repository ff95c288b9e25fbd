import { ApolloClient, ApolloLink, CombinedGraphQLErrors, gql, HttpLink, InMemoryCache } from "@apollo/client";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import type { AgentEvent } from "throughline";
import type { Driver } from "./driver.ts";
import { type Connect, openEventTab } from "./event-tab.ts";
import { allEvents, graphqlRefusals, openSocket, operationFor, refusalIn } from "./graphql.ts";
import { replaceReply } from "./plain.ts";
import type { Access } from "./wires.ts";

/** Apollo's usual set-up: subscriptions on a socket, and the rest over HTTP. */
function overApollo(access: Access): Connect {
  const { url, token, origin } = access;
  return async (receive) => {
    const socket = await openSocket(access);
    const headers = { authorization: `Bearer ${token}`, ...(origin && { origin }) };
    const link = ApolloLink.split(
      ({ operationType }) => operationType === "subscription",
      new GraphQLWsLink(socket),
      new HttpLink({ uri: `${url}/v1/graphql`, headers }),
    );
    const client = new ApolloClient({ link, cache: new InMemoryCache() });
    const events = client
      .subscribe<{ subscribeAgentEvents: AgentEvent }>({ query: gql(allEvents("merged")), fetchPolicy: "no-cache" })
      .subscribe(({ data }) => data && receive(data.subscribeAgentEvents));
    // A socket's operations are taken in order, so this one's answer shows that the subscription is live.
    await socket.iterate({ query: "{ __typename }" }).next();
    return {
      command: (name, variables) =>
        client.mutate({ mutation: gql(operationFor(name)), variables }).catch((error: unknown) => {
          throw CombinedGraphQLErrors.is(error) ? refusalIn(error.errors) : error;
        }),
      close() {
        events.unsubscribe();
        return socket.dispose();
      },
    };
  };
}

export const apollo: Driver = {
  name: "GraphQL, Apollo Client",
  open: (tab) => openEventTab(tab.conversationId, overApollo(tab), replaceReply),
  refusals: graphqlRefusals,
};
