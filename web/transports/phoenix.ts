import { type Channel, type Push, Socket, type SocketConnectOption } from "phoenix";
import type { AgentEvent } from "throughline";
import type { Driver } from "./driver.ts";
import { type Connect, openEventTab, type Reduce } from "./event-tab.ts";
import { replaceReply } from "./plain.ts";
import { type Access, refusal, webSocketFrom } from "./wires.ts";

type SocketOptions = Partial<SocketConnectOption>;

const EVENT_TYPES = Object.keys({
  snapshot: 0,
  status_changed: 0,
  queue_changed: 0,
  streaming_delta: 0,
  streaming_complete: 0,
  message_saved: 0,
  message_updated: 0,
  message_removed: 0,
  conversation_deleted: 0,
  tool_identified: 0,
  tool_execution_update: 0,
  todos: 0,
  title_generated: 0,
  usage: 0,
  custom: 0,
} satisfies Record<AgentEvent["type"], 0>);

export function createSocket({ url, origin }: Pick<Access, "url" | "origin">, options: SocketOptions): Socket {
  return new Socket(`${url.replace("http", "ws")}/v1/socket`, { transport: webSocketFrom(origin), ...options });
}

export function onEvents(channel: Channel, receive: (event: AgentEvent) => void): void {
  for (const type of EVENT_TYPES) channel.on(type, (event) => void receive(event));
}

/** The body of an `ok` reply. An `error` reply rejects, with the problem as the cause. */
export function replyTo(push: Push): Promise<unknown> {
  return new Promise((resolve, reject) => {
    push
      .receive("ok", resolve)
      .receive("error", (problem) => reject(Object.assign(refusal(problem), { cause: problem })))
      .receive("timeout", () => reject(new Error("The push got no reply.")));
  });
}

export function overChannels(access: Access, options: SocketOptions, joinPayload: object = {}): Connect {
  return async (receive) => {
    const socket = createSocket(access, options);
    const channel = socket.channel(`agent_user:${access.user}`, joinPayload);
    onEvents(channel, receive);
    const close = () => socket.disconnect();
    await new Promise((resolve, reject) => {
      socket.onError((event) => reject((event as ErrorEvent).error));
      socket.connect();
      replyTo(channel.join()).then(resolve, reject);
    }).catch((error) => {
      close();
      throw error;
    });
    return { command: (name, fields) => replyTo(channel.push(name, fields)), close };
  };
}

function channels(name: string, options: (token: string) => SocketOptions, reduce?: Reduce): Driver {
  return {
    name: `Phoenix Channels with ${name}, phoenix`,
    open: (tab) => openEventTab(tab.conversationId, overChannels(tab, options(tab.token)), reduce),
    refusals: { expiredToken: /response: 401/, foreignOrigin: /response: 403/ },
  };
}

export const phoenixParams = channels("params", (token) => ({ params: { token } }));
export const phoenixAuthToken = channels("authToken", (authToken) => ({ authToken }));
export const phoenixMerged = channels(
  "merged deltas",
  (authToken) => ({ authToken, params: { deltas: "merged" } }),
  replaceReply,
);
