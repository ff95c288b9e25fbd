import { agUi } from "./ag-ui.ts";
import { aiSdk } from "./ai-sdk.ts";
import { apollo } from "./apollo.ts";
import type { Driver } from "./driver.ts";
import { eventSource } from "./event-source.ts";
import { graphqlWs, graphqlWsMerged } from "./graphql.ts";
import { ownSse, ownWebSocket } from "./own-client.ts";
import { phoenixAuthToken, phoenixMerged, phoenixParams } from "./phoenix.ts";
import { mergedSse, mergedWebSocket, webSocket } from "./plain.ts";

/** Every scenario runs over each of these. */
export const drivers: Driver[] = [
  ownWebSocket,
  ownSse,
  webSocket,
  mergedWebSocket,
  mergedSse,
  eventSource,
  graphqlWs,
  graphqlWsMerged,
  apollo,
  phoenixParams,
  phoenixAuthToken,
  phoenixMerged,
  aiSdk,
  agUi,
];
