import { Observable, ReplaySubject, takeUntil } from "rxjs";
import { randomId } from "../ids.js";
import { chatStreams, type Select } from "../store.js";
import type { Conversation, ConversationOptions, ConversationState } from "../types.js";
import type { JsonValue } from "../wire.generated.js";
import { cancelRun, deleteConversation, post, renameConversation, respond, retry, stop } from "./commands.js";
import { type Registry, SharedConversation } from "./shared.js";
import { View } from "./view.js";

/** One caller's handle on a conversation. Handles with the same id share their state. */
export function openConversation(
  registry: Registry,
  givenId?: string,
  options: ConversationOptions = {},
): Conversation {
  const id = givenId ?? randomId();
  const destroyed$ = new ReplaySubject<void>(1);
  let isNew = givenId == null;
  /** What `getState` gives while no shared copy exists, and after `destroy`. */
  let resting = new View(id, isNew).state;
  let destroyed = false;

  function shared(): SharedConversation {
    const conversation = registry.conversations.get(id) ?? new SharedConversation(registry, id, isNew);
    isNew = false;
    return conversation;
  }

  function command(run: (conversation: SharedConversation) => Promise<unknown> | undefined): Promise<void> {
    if (destroyed) return Promise.resolve();
    const conversation = shared();
    return conversation.command(() => run(conversation));
  }

  const select: Select<ConversationState> = (pick) =>
    new Observable<ReturnType<typeof pick>>((subscriber) => {
      const conversation = shared();
      subscriber.add(conversation.hold(options));
      return conversation.store.select(pick).subscribe(subscriber);
    }).pipe(takeUntil(destroyed$));

  const getState = () => (!destroyed && registry.conversations.get(id)?.store.value) || resting;
  const hold = options.lazy ? undefined : shared().hold(options);

  return {
    id,
    ...chatStreams(select, getState),
    connection$: select((state) => state.connection),
    send(text, meta, fields) {
      const content = text.trim();
      if (!content) return Promise.resolve();
      const messageId = fields?.messageId ?? randomId();
      const body = { agent: options.agent, ...fields, content, meta: meta as JsonValue, conversationId: id, messageId };
      return command(({ outbox }) => outbox.send(body));
    },
    resend: (messageId) =>
      command(({ outbox }) => {
        const body = outbox.intents.find(({ message }) => message?.refusal && message.id === messageId)?.body;
        return body && outbox.send(body);
      }),
    discard(messageId) {
      command(({ outbox }) => void outbox.remove(({ message }) => !!message?.refusal && message.id === messageId));
    },
    retryLast: () =>
      command((conversation) => {
        const { outbox, store } = conversation;
        const { messages, error, hasMore } = store.value;
        const refused = outbox.intents.find(({ message }) => message?.refusal === error)?.body;
        if (refused) return outbox.send(refused);
        return hasMore || messages.some(({ role, refusal }) => role === "user" && !refusal)
          ? retry(conversation)
          : undefined;
      }),
    cancel: () => command(stop),
    withdraw: (runId) => command((conversation) => cancelRun(conversation, runId)),
    decide: (decision) => command((conversation) => respond(conversation, { decision })),
    answer: (answer) => command((conversation) => respond(conversation, { answer })),
    notify: (middleware, message) =>
      command((conversation) =>
        conversation.outbox.inOrder(() => post(conversation, "/notify", { middleware, message })),
      ),
    loadOlder: () => command(({ replica }) => replica.loadOlder()),
    rename: (title) => command(({ outbox, backend }) => outbox.inOrder(() => renameConversation(backend, id, title))),
    delete: () =>
      command(({ outbox, backend }) =>
        outbox.inOrder(async () => {
          await deleteConversation(backend, id);
          outbox.remove(({ message }) => !!message?.refusal);
        }),
      ),
    destroy() {
      resting = getState();
      destroyed = true;
      destroyed$.next();
      hold?.unsubscribe();
    },
  };
}
