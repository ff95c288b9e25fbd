// Each transport only translates. It runs until the signal is aborted, and settles if the connection ends first.
import { createParser } from "eventsource-parser";
import { ThroughlineError } from "../error.js";
import type { ClientOptions } from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import type { Http } from "./http.js";

export interface Receiver {
  /** Bytes have come, though perhaps no whole event. */
  heard(): void;
  heartbeat(intervalMs: number): void;
  event(event: AgentEvent): void;
}

export type Transport = (token: string | undefined, signal: AbortSignal, receiver: Receiver) => Promise<void>;

export function chooseTransport(options: ClientOptions, http: Http): Transport {
  const Socket = (options.WebSocket as typeof WebSocket | undefined) ?? globalThis.WebSocket;
  return Socket && options.transport !== "sse" ? webSocket(Socket, http) : serverSentEvents(http);
}

function webSocket(Socket: typeof WebSocket, http: Http): Transport {
  return (token, signal, receiver) =>
    new Promise((_, reject) => {
      const url = new URL(`${http.base}ws`, globalThis.location?.href).href.replace("http", "ws");
      const socket = new Socket(url, token ? ["throughline", `bearer.${token}`] : ["throughline"]);
      socket.onmessage = ({ data }) => {
        try {
          const frame = JSON.parse(data);
          receiver.heard();
          if (frame.type === "heartbeat") receiver.heartbeat(frame.intervalMs);
          else receiver.event(frame);
        } catch (error) {
          reject(error);
        }
      };
      // A close follows every error. The `ws` package throws one that has no listener.
      socket.onerror = () => {};
      // A refusal's close code is 4000 plus its HTTP status.
      socket.onclose = ({ code, reason }) => reject(new ThroughlineError("network", reason, Math.max(0, code - 4000)));
      signal.onabort = () => {
        socket.onmessage = null;
        socket.close();
        // Otherwise `ws` keeps the process alive for 30 s, waiting for a dead peer's answer.
        (socket as { terminate?(): void }).terminate?.();
      };
    });
}

function serverSentEvents(http: Http): Transport {
  return async (token, signal, receiver) => {
    const { body } = await http.open("events", { signal }, token);
    const parser = createParser({
      onEvent: ({ data }) => signal.aborted || receiver.event(JSON.parse(data)),
      onComment(comment) {
        const interval = /heartbeat (\d+)/.exec(comment)?.[1];
        if (interval && !signal.aborted) receiver.heartbeat(Number(interval));
      },
    });
    const write = (text: string) => {
      receiver.heard();
      parser.feed(text);
    };
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  };
}
