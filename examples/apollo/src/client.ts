import { ApolloClient, InMemoryCache, makeVar } from "@apollo/client";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { createClient } from "graphql-ws";

const PING_MS = 10_000;
const FORBIDDEN = 4403;

export const isConnected = makeVar(false);

/** Mutations share the subscription's socket, so none can overtake it and have its first events missed. */
export function connect(token: string, onRefused: () => void): ApolloClient {
  let silence: number | undefined;
  const socket = createClient({
    url: `${location.origin.replace("http", "ws")}/v1/graphql`,
    connectionParams: { token },
    retryAttempts: Number.POSITIVE_INFINITY,
    shouldRetry: () => true,
    // The default delay doubles without end.
    retryWait: (retries) =>
      new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** retries, 10_000) * (0.5 + Math.random()))),
    keepAlive: PING_MS,
    on: {
      connected: () => isConnected(true),
      closed(event) {
        clearTimeout(silence);
        isConnected(false);
        if ((event as CloseEvent).code === FORBIDDEN) onRefused();
      },
      // A dead network closes nothing, so an unanswered ping has to.
      ping(received) {
        if (!received) silence = setTimeout(() => socket.terminate(), PING_MS);
      },
      pong(received) {
        if (received) clearTimeout(silence);
      },
    },
  });
  return new ApolloClient({ link: new GraphQLWsLink(socket), cache: new InMemoryCache() });
}
