// The protocol as a page would speak it by hand, with no client library.
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import type { Problem } from "throughline";
import WebSocket from "ws";
import type { TabOptions } from "./driver.ts";
import type { Connect } from "./event-tab.ts";

export type Access = Omit<TabOptions, "conversationId">;

export const refusal = ({ code, detail }: Problem): Error => new Error(`${code}: ${detail}`);

/** The `ws` class, sending the `Origin` that a browser would. */
export function webSocketFrom(origin: string | undefined): new (url: string, protocols?: string[]) => WebSocket {
  return class extends WebSocket {
    constructor(url: string, protocols?: string[]) {
      super(url, protocols, { origin });
    }
  };
}

/** The route and body of a command that is posted. */
export function post(url: string, name: string, fields: { conversationId: string }): { url: string; body: string } {
  const { conversationId, ...rest } = fields;
  return name === "send_message"
    ? { url: `${url}/v1/messages`, body: JSON.stringify(fields) }
    : { url: `${url}/v1/conversations/${conversationId}/${name}`, body: JSON.stringify(rest) };
}

export function overWebSocket({ url, token, origin }: Access, query = ""): Connect {
  return async (receive) => {
    const socket = new WebSocket(`${url}/v1/ws${query}`, ["throughline", `bearer.${token}`], { origin });
    const replies = new Map<number, (reply: { status: number; body: unknown }) => void>();
    await new Promise((resolve, reject) => {
      socket.on("error", reject).on("close", (code, reason) => reject(new Error(`Closed with ${code}: ${reason}`)));
      socket.on("message", (data) => {
        const frame = JSON.parse(String(data));
        if (frame.type === "heartbeat") resolve(frame);
        else if (frame.type === "reply") replies.get(frame.id)?.(frame);
        else receive(frame);
      });
    });
    return {
      command: (command, fields) =>
        new Promise((resolve, reject) => {
          const id = replies.size;
          replies.set(id, ({ status, body }) => (status < 300 ? resolve(body) : reject(refusal(body as Problem))));
          socket.send(JSON.stringify({ id, command, ...fields }));
        }),
      close: () => socket.terminate(),
    };
  };
}

export function overSse({ url, token, origin }: Access, query = ""): Connect {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", ...(origin && { origin }) };
  return async (receive) => {
    const request = get(`${url}/v1/events${query}`, { headers });
    const [response] = (await once(request, "response")) as [IncomingMessage];
    if (response.statusCode !== 200) throw refusal(JSON.parse(await text(response)));
    const { feed } = createParser({ onEvent: ({ data }) => receive(JSON.parse(data)) });
    response.setEncoding("utf8").on("data", feed);
    return {
      async command(name, fields) {
        const { url: route, body } = post(url, name, fields);
        const answer = await fetch(route, { method: "POST", headers, body });
        if (!answer.ok) throw refusal(await answer.json());
        return answer.json();
      },
      close: () => void response.destroy(),
    };
  };
}
