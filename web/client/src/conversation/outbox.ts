import type { Backend } from "../connection/backend.js";
import { PATIENT, type Timer } from "../connection/link.js";
import type { ThroughlineError } from "../error.js";
import { randomId } from "../ids.js";
import type { ConversationMessage } from "../types.js";
import type { Answer, Decision, SendMessage, Session } from "../wire.generated.js";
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
  timer?: Timer;
}

/** What the user has done to one conversation that its session does not show yet. */
export interface Outbox {
  intents: Intent[];
  /** Shows an intent from now until the session reflects it or its request is refused. */
  track(intent: Intent, request: Promise<unknown>): Promise<void>;
  /** Forgets intents, and leaves it to the caller to report the change. */
  remove(test: (intent: Intent) => unknown): void;
}

/** `changed` is called when the intents have changed: because of a refusal, if it is given one. */
export function createOutbox(
  { backoff }: Backend,
  replica: Replica,
  changed: (refusal?: ThroughlineError) => void,
): Outbox {
  const outbox: Outbox = {
    intents: [],
    async track(intent, request) {
      if (!intent.isReflected(replica.session)) outbox.intents.push(intent);
      changed();
      await request.catch((refusal: ThroughlineError) => {
        outbox.intents = outbox.intents.flatMap((other) => (other === intent ? failed(intent, refusal) : other));
        changed(refusal);
        throw refusal;
      });
      if (!outbox.intents.includes(intent)) return;
      // Its events can be missed for good, as when a snapshot has moved past the message or another tab withdrew it.
      intent.timer = setTimeout(async () => {
        await replica.refresh();
        outbox.remove((other) => other === intent);
        changed();
      }, backoff(PATIENT));
    },
    remove(test) {
      const gone = outbox.intents.filter(test);
      for (const { timer } of gone) clearTimeout(timer);
      outbox.intents = outbox.intents.filter((intent) => !gone.includes(intent));
    },
  };
  return outbox;
}

/** What stays of a refused command: a message's text, and nothing of any other. */
function failed({ body, message, isReflected }: Intent, refusal: ThroughlineError): Intent[] {
  if (!body || !message) return [];
  // Under an id that is taken, the text could be neither shown nor sent again.
  const id = refusal.code === "message_id_reused" ? randomId() : message.id;
  return [{ isReflected, body: { ...body, messageId: id }, message: { ...message, id, delivery: "failed", refusal } }];
}
