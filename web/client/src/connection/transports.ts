// Its version is pinned: version 4 would add 960 bytes to a client that has 10 KB in all.
import { createParser } from "eventsource-parser";
import type { AgentEvent } from "../wire.generated.js";

type Frame = AgentEvent | { type: "heartbeat"; intervalMs: number };

/** Called with nothing when bytes have come that may not make a whole frame. */
export type Receive = (frame?: Frame) => void;

/**
 * A transport only translates. It runs until its signal is aborted, and settles if the connection ends first. If the
 * server refuses the connection, it rejects with an object that has the HTTP `status`.
 */
export type Transport = (signal: AbortSignal, receive: Receive) => Promise<unknown>;

export const webSocket = (
  Socket: typeof WebSocket,
  httpUrl: string,
  token: string | undefined,
  signal: AbortSignal,
  receive: Receive,
): Promise<never> =>
  new Promise((_, reject) => {
    const url = new URL(httpUrl, globalThis.location?.href).href.replace("http", "ws");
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

export const serverSentEvents = (response: Response, receive: Receive): Promise<void> | undefined => {
  const { feed } = createParser({
    onEvent: ({ data }) => receive(JSON.parse(data)),
    onComment(comment) {
      const intervalMs = +(comment.split("heartbeat")[1] as string);
      if (intervalMs) receive({ type: "heartbeat", intervalMs });
    },
  });
  return response.body?.pipeThrough(new TextDecoderStream()).pipeTo(
    new WritableStream({
      write(text) {
        receive();
        feed(text);
      },
    }),
  );
};
