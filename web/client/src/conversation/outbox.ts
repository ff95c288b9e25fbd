import { filter } from "rxjs";
import type { Backend } from "../connection/backend.js";
import { PATIENT } from "../connection/link.js";
import type { ThroughlineError } from "../error.js";
import { randomId } from "../ids.js";
import type { ConversationMessage } from "../types.js";
import type { Accepted, Answer, Decision, Message, SendMessage, Session } from "../wire.generated.js";
import type { Replica } from "./replica.js";

export type Outgoing = SendMessage & { messageId: string };

/** A command that is shown as done before the session reflects it. */
export interface Intent {
  isReflected(session: Session): boolean;
  /** On a send, and on one that failed. */
  body?: Outgoing;
  message?: ConversationMessage;
  /** On a send or a retry: the run that it starts, or null if that is known to be over. */
  run?: Promise<string | null>;
  /** Whether Stop has been pressed for `run`. */
  stopped?: boolean;
  decision?: Decision;
  answer?: Answer;
  /** Set once the server has accepted the command, while its events are awaited. */
  overdue?: ReturnType<typeof setTimeout>;
}

/** What the user has done to one conversation that its session does not show yet. */
export class Outbox {
  intents: Intent[] = [];
  readonly #backend: Backend;
  readonly #replica: Replica;
  readonly #changed: (refusal?: ThroughlineError) => void;
  #tail: Promise<unknown> = Promise.resolve();

  /** `changed` is called when the intents have changed: because of a refusal, if it is given one. */
  constructor(backend: Backend, replica: Replica, changed: (refusal?: ThroughlineError) => void) {
    this.#backend = backend;
    this.#replica = replica;
    this.#changed = changed;
  }

  /** Starts a request once those before it have their answers. */
  inOrder<Answer>(request: () => Promise<Answer>): Promise<Answer> {
    const answer = this.#tail.then(request);
    this.#tail = answer.catch(() => {});
    return answer;
  }

  /** Forgets intents, and leaves it to the caller to report the change. */
  remove(test: (intent: Intent) => boolean): void {
    const gone = this.intents.filter(test);
    for (const { overdue } of gone) clearTimeout(overdue);
    this.intents = this.intents.filter((intent) => !gone.includes(intent));
  }

  /** Shows an intent from now until the session reflects it or its request is refused. */
  async track(intent: Intent, request: Promise<unknown>): Promise<void> {
    if (!intent.isReflected(this.#replica.session)) this.intents = [...this.intents, intent];
    this.#changed();
    try {
      await request;
    } catch (error) {
      const refusal = error as ThroughlineError;
      this.intents = this.intents.flatMap((other) => (other === intent ? failed(intent, refusal) : other));
      this.#changed(refusal);
      throw refusal;
    }
    if (!this.intents.includes(intent)) return;
    // Its events can be missed for good, as when a snapshot has moved past the message or another tab withdrew it.
    intent.overdue = setTimeout(async () => {
      await this.#replica.refresh();
      this.remove((other) => other === intent);
      this.#changed();
    }, this.#backend.link.backoff(PATIENT));
  }

  send(body: Outgoing): Promise<void> {
    const { messageId: id, content, meta } = body;
    const backend = this.#backend;
    const isIt = (message?: Message) => message?.id === id && message.content === content;
    let onServer = false;
    let reflect: (runId: string | null) => void;
    const reflected = new Promise<string | null>((resolve) => (reflect = resolve));
    const run = this.inOrder(async () => {
      // A link that is about to come up would miss the first events.
      await backend.until(backend.status$.pipe(filter((status) => status !== "connecting")));
      // Events prove delivery as well as an answer does, and a repeat after them could revive a deleted conversation.
      const accepted = backend.insist<Accepted>("POST", "messages", body, () => !onServer);
      return Promise.race([accepted.then(({ runId }) => runId), reflected]);
    });
    const intent: Intent = {
      body,
      run,
      message: {
        id,
        role: "user",
        content,
        createdAt: Date.now(),
        delivery: "sending",
        ...(meta !== undefined && { meta }),
      },
      isReflected({ messages, queued, runId }) {
        const waiting = queued.find(({ message }) => isIt(message));
        onServer = !!waiting || messages.some(isIt);
        const isLatest = messages.findLast(({ role }) => role === "user")?.id === id;
        if (onServer) reflect(waiting?.runId ?? (isLatest ? runId : null));
        return onServer;
      },
    };
    this.remove(({ message }) => isIt(message));
    return this.track(intent, run);
  }
}

/** What stays of a refused command: a message's text, and nothing of any other. */
function failed({ body, message, isReflected }: Intent, refusal: ThroughlineError): Intent[] {
  if (!body || !message) return [];
  // Under an id that is taken, the text could be neither shown nor sent again.
  const id = refusal.code === "message_id_reused" ? randomId() : message.id;
  return [{ isReflected, body: { ...body, messageId: id }, message: { ...message, id, delivery: "failed", refusal } }];
}
