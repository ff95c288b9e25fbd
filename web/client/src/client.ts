import { type Observable, ReplaySubject, takeWhile, using } from "rxjs";
import { createBackend } from "./connection/backend.js";
import { findTool } from "./conversation/browser-tools.js";
import { openConversation } from "./conversation/handle.js";
import type { Registry } from "./conversation/shared.js";
import { ignorable } from "./error.js";
import { createConversationList } from "./list.js";
import type { Client, ClientOptions } from "./types.js";
import type { AgentEvent } from "./wire.generated.js";

/** A client for one user of one server. It connects only when something is watched, so making one has no effect. */
export function createClient(options: ClientOptions): Client {
  const closed$ = new ReplaySubject<void>();
  const registry: Registry = { ...createBackend(options, closed$, route), options, conversations: new Map() };
  const { events$, connection$, getConnection, hold, reconnect, request } = registry;
  const list = createConversationList(registry);
  const holdingLink = <Value>(source: Observable<Value>) => using(hold, () => source);

  function route(event: AgentEvent): void {
    const id = event.conversationId;
    const conversation = registry.conversations.get(id);
    if (conversation?.active) return void conversation.replica.receive(event);
    // A conversation that no one here watches can still call the client's tools. Syncing it is enough to run them.
    if ("browserCalls" in event && event.browserCalls.some(({ name }) => findTool([options], name))) {
      const { state$ } = openConversation(registry, id, { lazy: true });
      state$.pipe(takeWhile(({ ready }) => !ready)).subscribe();
    }
  }

  return {
    conversation: (id, conversationOptions) => openConversation(registry, id, conversationOptions),
    conversations: () => list,
    events$: holdingLink(events$),
    connection$: holdingLink(connection$),
    getConnection,
    me: () => ignorable(request("GET", "me")),
    reconnect,
    close: () => closed$.next(),
  };
}
