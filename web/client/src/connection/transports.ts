// A transport only translates. It runs until its signal is aborted, and settles if the connection ends first.
// Its version is pinned: later ones would add at least 350 bytes to a client that has 10 KB in all.
import { createParser } from "eventsource-parser";
import type { AgentEvent } from "../wire.generated.js";
import type { Http } from "./http.js";

export type Frame = AgentEvent | { type: "heartbeat"; intervalMs: number };

/** Called with nothing when bytes have come that may not make a whole frame. */
export type Receive = (frame?: Frame) => void;

/** If the server refuses the connection, it rejects with an object that has the HTTP `status`. */
export type Transport = (token: string | undefined, signal: AbortSignal, receive: Receive) => Promise<unknown>;

export function webSocket(Socket: typeof WebSocket, { base }: Http): Transport {
  return (token, signal, receive) =>
    new Promise((_, reject) => {
      const url = new URL(`${base}ws`, globalThis.location?.href).href.replace("http", "ws");
      const socket = new Socket(url, token ? ["throughline", `bearer.${token}`] : ["throughline"]);
      socket.onmessage = ({ data }) => {
        try {
          receive(JSON.parse(data));
        } catch (error) {
          reject(error);
        }
      };
      // A close follows every error. The `ws` package throws one that has no listener.
      socket.onerror = () => {};
      // A refusal's close code is 4000 plus its HTTP status.
      socket.onclose = ({ code }) => reject({ status: code - 4000 });
      signal.onabort = () => {
        socket.close();
        // Otherwise `ws` keeps the process alive for 30 s, waiting for a dead peer's answer.
        (socket as { terminate?(): void }).terminate?.();
      };
    });
}

export function serverSentEvents({ open }: Http): Transport {
  return async (token, signal, receive) => {
    const { body } = await open("events", { signal }, token);
    const { feed } = createParser({
      onEvent: ({ data }) => receive(JSON.parse(data)),
      onComment(comment) {
        const intervalMs = Number(comment.split("heartbeat")[1]);
        if (intervalMs) receive({ type: "heartbeat", intervalMs });
      },
    });
    const write = (text: string) => {
      receive();
      feed(text);
    };
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  };
}
