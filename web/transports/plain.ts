import { type AgentEvent, reduceSession, type Streaming } from "throughline";
import type { Driver } from "./driver.ts";
import { openEventTab, type Reduce } from "./event-tab.ts";
import { overSse, overWebSocket } from "./wires.ts";

const MERGED = "?deltas=merged";
const socketRefusals = { expiredToken: /Closed with 4401/, foreignOrigin: /response: 403/ };

/** Takes the reply whole from each delta, and never appends. */
export const replaceReply: Reduce = (session, event) => {
  if (event.type !== "streaming_delta") return reduceSession(session, event);
  const { streamId, streamingDelta } = event as AgentEvent &
    Pick<Streaming, "streamId"> & { streamingDelta: Streaming };
  const { content, toolCalls } = streamingDelta;
  return { ...session, streaming: { streamId, content, toolCalls, reasoning: "" } };
};

export const webSocket: Driver = {
  name: "WebSocket, by hand",
  open: (options) => openEventTab(options.conversationId, overWebSocket(options)),
  refusals: socketRefusals,
};

export const mergedWebSocket: Driver = {
  name: "WebSocket with merged deltas, by hand",
  open: (options) => openEventTab(options.conversationId, overWebSocket(options, MERGED), replaceReply),
  refusals: socketRefusals,
};

export const mergedSse: Driver = {
  name: "SSE with merged deltas, by hand",
  open: (options) => openEventTab(options.conversationId, overSse(options, MERGED), replaceReply),
  refusals: { expiredToken: /^unauthorized/, foreignOrigin: /^forbidden_origin/ },
};
