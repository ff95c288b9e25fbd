import { Subscription } from "rxjs";
import type { Backend } from "../connection/backend.js";
import { ignorable, type ThroughlineError } from "../error.js";
import { createQueue, type Queue } from "../queue.js";
import { createStore, type Store } from "../store.js";
import type { ConversationState } from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import { createToolRunner, type ToolOwner } from "./browser-tools.js";
import { createOutbox, type Outbox } from "./outbox.js";
import { createReplica, type Replica } from "./replica.js";
import { createView, initialState } from "./view.js";

/** What all of a client's conversations have in common. */
export interface Registry extends Backend {
  /** It has the tools that serve every conversation. */
  options: ToolOwner;
  conversations: Map<string, SharedConversation>;
}

/** The one copy of a conversation behind all its handles. It lives while it is watched or has work to finish. */
export interface SharedConversation extends Pick<Store<ConversationState>, "getState" | "select"> {
  id: string;
  backend: Backend;
  replica: Replica;
  outbox: Outbox;
  /** For the commands whose order matters. */
  inOrder: Queue;
  /** Its hold on the link, while anything holds it. */
  active?: Subscription;
  /** Keeps it in step, with the holder's tools on offer, until the subscription is ended. */
  hold(holder?: ToolOwner): Subscription;
  /** Runs one of the user's commands, and shows its refusal until the next. */
  command(run: (conversation: SharedConversation) => unknown): Promise<void>;
}

export function createShared(backend: Registry, id: string, isNew: boolean): SharedConversation {
  const initial = initialState(id, isNew);
  const { getState, select, set, complete } = createStore(initial);
  const { update, extendReply } = createView(initial);
  const replica = createReplica(backend, id, isNew, {
    grown: (streaming) => set(extendReply(streaming)),
    changed: sessionChanged,
    refused: publish,
  });
  const outbox = createOutbox(backend, replica, publish);
  const runner = createToolRunner(backend, id, hold);
  const holders: ToolOwner[] = [];
  let refusal: ThroughlineError | null = null;
  /** The run and its status when the session last changed. */
  let phase = "idle null";

  const runTools = () => runner(replica.session, [...holders, backend.options]);

  function publish(latest = refusal): void {
    refusal = latest;
    set(update({ ...replica, ...outbox, refusal, connection: backend.getConnection() }));
  }

  function sessionChanged(event?: AgentEvent): void {
    const { session } = replica;
    // A user's message is saved just before its run is announced. Its intent spans the two, or `idle` would flash.
    if (!event || event.type === "status_changed" || event.type === "queue_changed") {
      outbox.remove(({ isReflected }) => isReflected(session));
    }
    const before = phase;
    phase = `${session.status} ${session.runId}`;
    publish(phase === before ? refusal : null);
    runTools();
  }

  function hold(holder: ToolOwner = {}): Subscription {
    holders.push(holder);
    if (!shared.active) {
      shared.active = backend.hold();
      const next = (status: ConversationState["connection"]) => {
        replica.follow(status);
        publish();
      };
      shared.active.add(backend.connection$.subscribe({ next, complete: close }));
    }
    runTools();
    return new Subscription(() => {
      holders.splice(holders.indexOf(holder), 1);
      // React lets go and takes hold again in one task, under StrictMode and when a view is replaced.
      queueMicrotask(() => holders.length || rest());
    });
  }

  function rest(): void {
    if (!shared.active) return;
    shared.active.unsubscribe();
    shared.active = undefined;
    replica.follow("offline");
    replica.ready = false;
    outbox.remove(({ message }) => !message?.refusal);
    // The text of a failed send waits for the user to come back.
    if (!outbox.intents.length) backend.conversations.delete(id);
  }

  function close(): void {
    outbox.remove(() => true);
    complete();
  }

  async function command(run: (conversation: SharedConversation) => unknown): Promise<void> {
    const held = hold();
    refusal = null;
    try {
      const answer = run(shared);
      publish();
      await answer;
      publish();
    } catch (error) {
      publish(error as ThroughlineError);
      throw error;
    } finally {
      held.unsubscribe();
    }
  }

  const shared: SharedConversation = {
    id,
    backend,
    replica,
    outbox,
    getState,
    select,
    inOrder: createQueue(),
    hold,
    command: (run) => ignorable(command(run)),
  };
  backend.conversations.set(id, shared);
  return shared;
}
