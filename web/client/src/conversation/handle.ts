import { ReplaySubject, takeUntil, using } from "rxjs";
import { randomId } from "../ids.js";
import { chatStreams, type Select } from "../store.js";
import type { Conversation, ConversationOptions, ConversationState } from "../types.js";
import type { JsonValue } from "../wire.generated.js";
import { cancelRun, deleteConversation, post, renameConversation, respond, retry, send, stop } from "./commands.js";
import type { Intent } from "./outbox.js";
import { createShared, type Registry, type SharedConversation } from "./shared.js";
import { initialState } from "./view.js";

/** One caller's handle on a conversation. Handles with the same id share their state. */
export function openConversation(
  registry: Registry,
  givenId?: string,
  options: ConversationOptions = {},
): Conversation {
  const id = givenId ?? randomId();
  const destroyed$ = new ReplaySubject<void>();
  let isNew = id !== givenId;
  let destroyed = false;
  /** What `getState` gives while no shared copy exists, and after `destroy`. */
  let resting = initialState(id, isNew);

  function shared(): SharedConversation {
    const conversation = registry.conversations.get(id) ?? createShared(registry, id, isNew);
    isNew = false;
    return conversation;
  }

  const hold = () => shared().hold(options);
  const command: SharedConversation["command"] = (run) => (destroyed ? Promise.resolve() : shared().command(run));
  const select: Select<ConversationState> = (pick) =>
    using(hold, () => shared().select(pick)).pipe(takeUntil(destroyed$));
  const getState = () => (!destroyed && registry.conversations.get(id)?.getState()) || resting;
  const isFailed =
    (messageId: string) =>
    ({ message }: Intent) =>
      message?.refusal && message.id === messageId;
  const held = options.lazy ? undefined : hold();

  return {
    id,
    ...chatStreams(select, getState),
    connection$: select((state) => state.connection),
    send(text, meta, fields) {
      const content = text.trim();
      if (!content) return Promise.resolve();
      const messageId = fields?.messageId ?? randomId();
      const body = { agent: options.agent, ...fields, content, meta: meta as JsonValue, conversationId: id, messageId };
      return command((conversation) => send(conversation, body));
    },
    resend: (messageId) =>
      command((conversation) => {
        const body = conversation.outbox.intents.find(isFailed(messageId))?.body;
        return body && send(conversation, body);
      }),
    discard: (messageId) => void command(({ outbox }) => outbox.remove(isFailed(messageId))),
    retryLast: () =>
      command((conversation) => {
        const { messages, error, hasMore } = getState();
        const body = conversation.outbox.intents.find(({ message }) => message?.refusal === error)?.body;
        if (body) return send(conversation, body);
        return (hasMore || messages.some(({ role, refusal }) => role === "user" && !refusal)) && retry(conversation);
      }),
    cancel: () => command(stop),
    withdraw: (runId) => command((conversation) => cancelRun(conversation, runId)),
    decide: (decision) => command((conversation) => respond(conversation, { decision })),
    answer: (answer) => command((conversation) => respond(conversation, { answer })),
    notify: (middleware, message) =>
      command((conversation) => conversation.inOrder(() => post(conversation, "/notify", { middleware, message }))),
    loadOlder: () => command(({ replica }) => replica.loadOlder()),
    rename: (title) => command(({ inOrder }) => inOrder(() => renameConversation(registry, id, title))),
    delete: () =>
      command(async ({ inOrder, outbox }) => {
        await inOrder(() => deleteConversation(registry, id));
        outbox.remove(({ message }) => message?.refusal);
      }),
    destroy() {
      resting = getState();
      destroyed = true;
      destroyed$.next();
      held?.unsubscribe();
    },
  };
}
