import { filter, Observable, take } from "rxjs";
import { Backend } from "./connection/backend.js";
import { findTool } from "./conversation/browser-tools.js";
import { openConversation } from "./conversation/handle.js";
import type { Registry } from "./conversation/shared.js";
import { ignorable } from "./error.js";
import { createConversationList } from "./list.js";
import type { Client, ClientOptions } from "./types.js";
import type { AgentEvent } from "./wire.generated.js";

/** A client for one user of one server. It connects only when something is watched, so making one has no effect. */
export function createClient(options: ClientOptions): Client {
  const backend = new Backend(options);
  const { link, http } = backend;
  const registry: Registry = { backend, options, conversations: new Map() };
  const list = createConversationList(backend);

  const holdingLink = <Value>(source: Observable<Value>) =>
    new Observable<Value>((subscriber) => {
      subscriber.add(link.hold());
      return source.subscribe(subscriber);
    });

  /** A conversation that no one here watches can still call the client's tools. Opening it is enough to run them. */
  function offerTools(event: AgentEvent): void {
    if (!("browserCalls" in event) || !event.browserCalls.some(({ name }) => findTool(options.tools, name))) return;
    const { state$ } = openConversation(registry, event.conversationId, { lazy: true });
    state$
      .pipe(
        filter(({ ready, error }) => ready || !!error),
        take(1),
      )
      .subscribe();
  }

  link.events.subscribe((event) => {
    const conversation = registry.conversations.get(event.conversationId);
    if (conversation?.active) conversation.replica.receive(event);
    else offerTools(event);
  });

  return {
    conversation: (id, conversationOptions) => openConversation(registry, id, conversationOptions),
    conversations: () => list,
    events$: holdingLink(link.events),
    connection$: holdingLink(backend.status$),
    getConnection: () => link.status.value,
    me: () => ignorable(http.request("GET", "me")),
    reconnect() {
      http.credentials.forget();
      link.wake();
    },
    close: () => backend.close(),
  };
}
