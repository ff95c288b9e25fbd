import { Subscription } from "rxjs";
import type { Backend } from "../connection/backend.js";
import { ignorable, type ThroughlineError } from "../error.js";
import { Store } from "../store.js";
import type { ClientOptions, ConversationOptions, ConversationState } from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import { findTool, ToolRunner } from "./browser-tools.js";
import { Outbox } from "./outbox.js";
import { Replica } from "./replica.js";
import { View } from "./view.js";

export interface Registry {
  backend: Backend;
  options: ClientOptions;
  conversations: Map<string, SharedConversation>;
}

/** The one copy of a conversation behind all its handles. It lives while it is watched or has work to finish. */
export class SharedConversation {
  readonly store: Store<ConversationState>;
  readonly replica: Replica;
  readonly outbox: Outbox;
  readonly backend: Backend;
  readonly id: string;
  /** Its hold on the link, while anything holds it. */
  active: Subscription | undefined;
  readonly #registry: Registry;
  readonly #view: View;
  readonly #tools: ToolRunner;
  readonly #holders: ConversationOptions[] = [];
  #refusal: ThroughlineError | null = null;
  /** The run and its status when the session last changed. */
  #phase = "idle null";

  constructor(registry: Registry, id: string, isNew: boolean) {
    const { backend } = registry;
    this.backend = backend;
    this.id = id;
    this.#registry = registry;
    this.#view = new View(id, isNew);
    this.store = new Store(this.#view.state);
    this.replica = new Replica(backend, id, isNew, {
      changed: (event) => this.#sessionChanged(event),
      refused: (error) => this.publish(error),
    });
    this.outbox = new Outbox(backend, this.replica, (refusal) => this.publish(refusal));
    this.#tools = new ToolRunner(backend, id);
    registry.conversations.set(id, this);
  }

  /** Keeps it in step, with the holder's tools on offer, until the subscription is ended. */
  hold(holder: ConversationOptions = {}): Subscription {
    const holders = this.#holders;
    holders.push(holder);
    if (!this.active) this.#activate();
    this.#runTools();
    return new Subscription(() => {
      holders.splice(holders.indexOf(holder), 1);
      // React lets go and takes hold again in one task, under StrictMode and when a view is replaced.
      queueMicrotask(() => holders.length || this.#deactivate());
    });
  }

  /** Runs one of the user's commands, and shows its refusal until the next. */
  command(run: () => Promise<unknown> | undefined): Promise<void> {
    const hold = this.hold();
    this.#refusal = null;
    const answer = run();
    this.publish();
    const done = async () => {
      try {
        await answer;
        this.publish();
      } catch (refusal) {
        this.publish(refusal as ThroughlineError);
        throw refusal;
      } finally {
        hold.unsubscribe();
      }
    };
    return ignorable(done());
  }

  publish(refusal = this.#refusal): void {
    const { session, ready } = this.replica;
    const connection = this.backend.link.status.value;
    this.#refusal = refusal;
    this.store.set(this.#view.update({ session, ready, intents: this.outbox.intents, refusal, connection }));
  }

  #activate(): void {
    const { link, status$ } = this.backend;
    this.active = link.hold();
    const watching = status$.subscribe({
      next: () => {
        this.replica.linkChanged();
        this.publish();
      },
      complete: () => this.store.end(),
    });
    this.active.add(watching);
  }

  #deactivate(): void {
    if (!this.active) return;
    this.active.unsubscribe();
    this.active = undefined;
    this.replica.stopSyncing();
    this.outbox.remove(({ message }) => !message?.refusal);
    // The text of a failed send waits for the user to come back.
    if (!this.outbox.intents.length) this.#registry.conversations.delete(this.id);
  }

  #sessionChanged(event: AgentEvent | undefined): void {
    const { session } = this.replica;
    const grown = event?.type === "streaming_delta" && this.#view.extendReply(session);
    if (grown) return void this.store.set(grown);
    // A user's message is saved just before its run is announced. Its intent spans the two, or `idle` would flash.
    if (event?.type !== "message_saved") this.outbox.remove((intent) => intent.isReflected(session));
    const phase = `${session.status} ${session.runId}`;
    if (phase !== this.#phase) this.#refusal = null;
    this.#phase = phase;
    this.publish();
    this.#runTools();
  }

  #runTools(): void {
    const find = (name: string) =>
      [...this.#holders, this.#registry.options].map(({ tools }) => findTool(tools, name)).find(Boolean);
    for (const work of this.#tools.update(this.replica.session, find)) {
      const hold = this.hold();
      work.then(() => hold.unsubscribe());
    }
  }
}
