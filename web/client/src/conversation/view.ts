// What a conversation shows: the server's session, with the user's unconfirmed intents laid over it.
import type { ChatStatus } from "../chat.js";
import { ThroughlineError } from "../error.js";
import { emptySession, unlessEqual } from "../reducer.js";
import type { ConnectionStatus, ConversationMessage, ConversationState } from "../types.js";
import type { Session, Streaming } from "../wire.generated.js";
import type { Intent } from "./outbox.js";

export interface Facts {
  session: Session;
  ready: boolean;
  intents: Intent[];
  refusal: ThroughlineError | null;
  connection: ConnectionStatus;
}

export function isUnderway({ status }: Session): boolean {
  return status === "running" || status === "interrupted";
}

export class View {
  state: ConversationState;
  /** The session's parts that `state` was last made from, each with what was made of it. */
  #stream: Streaming | null = null;
  #reply: ConversationMessage | undefined;
  #runError: Session["error"] = null;
  #failure: ThroughlineError | null = null;

  constructor(id: string, ready: boolean) {
    this.state = { id } as ConversationState;
    this.update({ session: emptySession, ready, intents: [], refusal: null, connection: "connecting" });
  }

  /** Whatever has not changed keeps its identity, and so does the state if nothing has. */
  update(facts: Facts): ConversationState {
    const { session, ready, intents, refusal, connection } = facts;
    const { loading, streaming, browserCalls, error, ...shown } = session;
    const before = this.state;
    if (error !== this.#runError) {
      this.#runError = error;
      this.#failure = error && new ThroughlineError(error.code, error.message);
    }
    const status = statusOf(facts);
    const unsaved = intents.flatMap(({ message }) =>
      message && !session.messages.some(({ id }) => id === message.id) ? message : [],
    );
    const messages = session.messages.concat(streaming ? this.#replyFor(streaming) : [], unsaved);
    const next: ConversationState = {
      ...shown,
      id: before.id,
      messages: hasSameValues(before.messages, messages) ? before.messages : messages,
      status,
      error: refusal ?? (status === "error" ? this.#failure : null),
      decisions: unlessEqual(
        before.decisions,
        session.decisions.concat(intents.flatMap(({ decision }) => decision ?? [])),
      ),
      answers: unlessEqual(before.answers, session.answers.concat(intents.flatMap(({ answer }) => answer ?? []))),
      ready,
      connection,
    };
    if (!hasSameValues(before, next)) this.state = next;
    return this.state;
  }

  /** The path of a token: the reply has grown, and nothing else has changed. Undefined if the reply is not shown yet. */
  extendReply({ messages: saved, streaming }: Session): ConversationState | undefined {
    const { state } = this;
    if (!streaming || state.messages[saved.length]?.id !== streaming.streamId) return undefined;
    const messages = state.messages.slice();
    messages[saved.length] = this.#replyFor(streaming);
    this.state = { ...state, messages };
    return this.state;
  }

  #replyFor(stream: Streaming): ConversationMessage {
    const before = this.#reply;
    if (before && stream === this.#stream) return before;
    const { streamId: id, content, reasoning, toolCalls } = stream;
    const createdAt = before?.id === id ? before.createdAt : Date.now();
    const reply: ConversationMessage = { id, role: "assistant", content, createdAt, streaming: true };
    if (reasoning) reply.reasoning = reasoning;
    if (toolCalls.length) reply.toolCalls = toolCalls;
    this.#stream = stream;
    this.#reply = reply;
    return reply;
  }
}

function statusOf({ session, ready, intents, refusal }: Facts): ChatStatus {
  const { status, loading, interruptData } = session;
  if (status === "running") return loading ? "loading" : "streaming";
  const isGiven = (callId: string) => intents.some(({ decision, answer }) => (decision ?? answer)?.callId === callId);
  if (intents.some(({ run }) => run) || interruptData?.every(({ callId }) => isGiven(callId))) return "loading";
  const blocked = refusal && (!ready || intents.some(({ message }) => message?.refusal === refusal));
  return blocked && status !== "interrupted" ? "error" : status;
}

/** Compares two arrays or two states, one level deep. */
function hasSameValues(before: object | undefined, after: object): boolean {
  const [old, values] = [Object.values(before ?? [0]), Object.values(after)];
  return old.length === values.length && values.every((value, index) => value === old[index]);
}
