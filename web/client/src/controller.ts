import type {
  ChatChunk,
  ChatController,
  ChatMessage,
  ChatModelAdapter,
  ChatRole,
  ChatState,
  ChatStatus,
  CreateChatControllerOptions,
} from "./chat.js";
import { randomId } from "./ids.js";
import { defer, fromEvent, takeUntil, takeWhile } from "./rx.js";
import { chatStreams, createStore } from "./store.js";

/** A chat with any model, which needs no server and stores nothing. */
export const createChatController = (
  adapter: ChatModelAdapter,
  { now = Date.now, idGenerator = randomId, initialMessages = [] }: CreateChatControllerOptions = {},
): ChatController => {
  const [getState, select, set, complete] = createStore<ChatState>({
    messages: [...initialMessages],
    status: "idle",
    error: null,
  });
  /** The reply in flight. Subscribers and abort listeners can replace it, so it is checked after each call to them. */
  let current: AbortController | undefined;
  let destroyed = false;

  const newMessage = (role: ChatRole, content: string, meta?: unknown): ChatMessage => ({
    id: idGenerator(),
    role,
    content,
    createdAt: now(),
    ...(meta !== undefined && { meta }),
  });

  /** Aborts the reply in flight. Subscribers hear of the new state only once that is done. */
  const replaceReply = (reply: AbortController | undefined, state: ChatState): void => {
    const previous = current;
    current = reply;
    set(state, () => previous?.abort());
  };

  const ask = (history: ChatMessage[]): void => {
    const reply = new AbortController();
    const { signal } = reply;
    const placeholder = newMessage("assistant", "");
    const { id, role, createdAt } = placeholder;
    let messages = [...history, placeholder];
    let content = "";

    const finish = (status: ChatStatus, error: unknown = null): void => {
      if (current !== reply) return;
      current = undefined;
      set({ messages, status, error });
    };

    /** Whether the reply goes on. */
    const take = (chunk: ChatChunk): boolean => {
      if (current !== reply) return false;
      const isText = typeof chunk === "string";
      const text = isText ? chunk : chunk.content;
      if (text) {
        content += text;
        messages = messages.slice();
        messages[history.length] = { id, role, content, createdAt };
      }
      if (text || getState().status === "loading") set({ messages, status: "streaming", error: null });
      return isText || !chunk.done;
    };

    replaceReply(reply, { messages, status: "loading", error: null });
    if (current !== reply) return;
    const said = history.filter((message) => message.content || message.role !== "assistant");
    defer(() => adapter.complete({ messages: said, signal }))
      .pipe(takeWhile(take), takeUntil(fromEvent(signal, "abort")))
      .subscribe({ complete: () => finish("idle"), error: (error) => finish("error", error) });
  };

  return {
    ...chatStreams(select, getState),
    send(content, meta) {
      const text = content.trim();
      if (text && !destroyed) ask([...getState().messages, newMessage("user", text, meta)]);
    },
    retryLast() {
      const { messages } = getState();
      const asked = messages.findLastIndex(({ role }) => role === "user");
      if (asked >= 0 && !destroyed) ask(messages.slice(0, asked + 1));
    },
    cancel() {
      if (current) replaceReply(undefined, { ...getState(), status: "cancelled" });
    },
    destroy() {
      destroyed = true;
      replaceReply(undefined, getState());
      complete();
    },
  };
};
