import type { Observable } from "rxjs";
import type { Role } from "./wire.generated.js";

export type ChatRole = Role;

/** `loading` lasts until the first chunk. Only a server conversation can be `interrupted`: it waits for a person. */
export type ChatStatus = "idle" | "loading" | "streaming" | "interrupted" | "cancelled" | "error";

export interface ChatMessage {
  id: string;
  role: ChatRole;
  content: string;
  /** Epoch milliseconds. */
  createdAt: number;
  meta?: unknown;
}

export interface ChatState {
  messages: ChatMessage[];
  status: ChatStatus;
  /** What the adapter failed with, or null. */
  error: unknown;
}

/** The four views of a chat. Each starts with the current value, and what it emits is never mutated afterwards. */
export interface ChatStreams<State extends ChatState> {
  messages$: Observable<State["messages"]>;
  status$: Observable<ChatStatus>;
  error$: Observable<State["error"]>;
  state$: Observable<State>;
  getState(): State;
}

export interface ChatController extends ChatStreams<ChatState> {
  /** Adds the trimmed text as a user's message and asks for a reply. Blank text is ignored. */
  send(content: string, meta?: unknown): void;
  /** Asks for a fresh reply in place of the latest one. */
  retryLast(): void;
  /** Stops the reply in flight, and keeps its text so far. */
  cancel(): void;
  /** Completes the streams. Later calls do nothing. */
  destroy(): void;
}

/** A piece of a reply. `done: true` ends the reply, as the end of the stream does. */
export type ChatChunk = string | { content: string; done?: boolean };

export interface ChatModelRequest {
  messages: ChatMessage[];
  signal: AbortSignal;
}

export interface ChatModelAdapter {
  complete(request: ChatModelRequest): Observable<ChatChunk>;
}

export interface CreateChatControllerOptions {
  /** Stamps `createdAt`. The default is the system clock. */
  now?: () => number;
  /** Names messages. The default is random ids. */
  idGenerator?: () => string;
  initialMessages?: readonly ChatMessage[];
}
