import { Observable, type Subscriber } from "rxjs";
import type { ChatState, ChatStreams } from "./chat.js";

type Listener<State> = (state: State) => void;

/** Makes a stream of one part of a state. */
export type Select<State> = <Part>(pick: (state: State) => Part) => Observable<Part>;

/** A value whose changes reach every subscriber in order, even when a subscriber changes it from its callback. */
export class Store<State> {
  value: State;
  /** Replaced and never mutated, so that a change goes only to those who listened when it was made. */
  #listeners: Listener<State>[] = [];
  readonly #subscribers = new Set<Subscriber<never>>();
  readonly #waiting: (() => void)[] = [];
  #busy = false;
  #ended = false;

  constructor(value: State) {
    this.value = value;
  }

  /** Emits the current part, and then each change to it. */
  readonly select: Select<State> = (pick) =>
    new Observable((subscriber) => {
      let last = pick(this.value);
      const listener = (state: State) => {
        const part = pick(state);
        if (Object.is(part, last)) return;
        last = part;
        subscriber.next(part);
      };
      this.#listeners = [...this.#listeners, listener];
      this.#subscribers.add(subscriber);
      subscriber.add(() => {
        this.#listeners = this.#listeners.filter((other) => other !== listener);
        this.#subscribers.delete(subscriber);
      });
      this.batch(() => subscriber.next(last));
      if (this.#ended) this.end();
    });

  set(state: State): void {
    if (this.#ended) return;
    this.value = state;
    const listeners = this.#listeners;
    this.#inTurn(() => {
      for (const listener of listeners) listener(state);
    });
  }

  /** Completes the streams, after the changes that were made before. */
  end(): void {
    this.#ended = true;
    this.#inTurn(() => {
      for (const subscriber of this.#subscribers) subscriber.complete();
    });
  }

  /** Runs `work` at once, and holds back the emissions that it causes until it has returned. */
  batch(work: () => void): void {
    if (this.#busy) work();
    else this.#inTurn(work);
  }

  #inTurn(work: () => void): void {
    if (this.#busy) return void this.#waiting.push(work);
    this.#busy = true;
    try {
      work();
      if (!this.#waiting.length) return;
      for (const next of this.#waiting) next();
      this.#waiting.length = 0;
    } finally {
      this.#busy = false;
    }
  }
}

export const whole = <State>(state: State): State => state;

export function chatStreams<State extends ChatState>(select: Select<State>, getState: () => State): ChatStreams<State> {
  return {
    messages$: select((state) => state.messages),
    status$: select((state) => state.status),
    error$: select((state) => state.error),
    state$: select(whole),
    getState,
  };
}
