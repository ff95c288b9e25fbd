import { filter, firstValueFrom } from "rxjs";
import { type ConversationState, createClient } from "throughline";
import type { Driver } from "./driver.ts";
import { viewOf } from "./view.ts";
import { webSocketFrom } from "./wires.ts";

function ownClient(name: string, transport: "websocket" | "sse", foreignOrigin: RegExp): Driver {
  return {
    name: `${name}, throughline`,
    refusals: { expiredToken: /is unauthorized/, foreignOrigin },
    async open({ url, token, origin, conversationId }) {
      const client = createClient({
        url,
        token,
        transport,
        WebSocket: webSocketFrom(origin),
        fetch: (input, init) => fetch(input, { ...init, headers: { ...init?.headers, ...(origin && { origin }) } }),
      });
      const chat = client.conversation(conversationId);
      const isSettled = ({ ready, connection }: ConversationState) =>
        connection === "live" ? ready : connection !== "connecting";
      const { connection } = await firstValueFrom(chat.state$.pipe(filter(isSettled)));
      if (connection !== "live") {
        client.close();
        throw new Error(`The connection is ${connection}.`);
      }
      return {
        send: (text) => chat.send(text),
        stop: chat.cancel,
        decide: chat.decide,
        answer: chat.answer,
        view() {
          const { status, ...state } = chat.getState();
          const isRunning = status === "loading" || status === "streaming";
          return viewOf({ ...state, streaming: null, status: isRunning ? "running" : status });
        },
        close: client.close,
      };
    },
  };
}

// A page cannot read the status of a failed handshake.
export const ownWebSocket = ownClient("WebSocket", "websocket", /is offline/);
export const ownSse = ownClient("SSE", "sse", /is unauthorized/);
