import { Observable, type Subscriber } from "rxjs";
import type { ChatState, ChatStreams } from "./chat.js";

/** Makes a stream of one part of a state, which emits the current part and then each change to it. */
export type Select<State> = <Part>(pick: (state: State) => Part) => Observable<Part>;

/** A value whose changes reach every subscriber in order, even when a subscriber changes it from its callback. */
export interface Store<State> {
  getState(): State;
  select: Select<State>;
  /** `first` runs once the state is in place, and before any subscriber hears of it. */
  set(state: State, first?: () => void): void;
  /** Completes the streams, after the changes that were made before. */
  complete(): void;
}

export function createStore<State>(value: State): Store<State> {
  /** Replaced and never mutated, so that a change goes only to those who listened when it was made. */
  let listeners: { next(state: State): void; subscriber: Subscriber<never> }[] = [];
  const waiting: (() => void)[] = [];
  let busy = false;
  let ended = false;

  /** Runs `first` at once, and `emit` after every emission that is already under way or waiting. */
  function inTurn(emit: (() => void) | undefined, first?: () => void): void {
    const isNested = busy;
    busy = true;
    if (emit && isNested) waiting.push(emit);
    first?.();
    if (isNested) return;
    emit?.();
    while (waiting.length) waiting.shift()?.();
    busy = false;
  }

  function complete(): void {
    ended = true;
    inTurn(() => {
      for (const { subscriber } of listeners) subscriber.complete();
    });
  }

  return {
    getState: () => value,
    select: (pick) =>
      new Observable((subscriber) => {
        let last = pick(value);
        const next = (state: State) => {
          const part = pick(state);
          if (part === last) return;
          last = part;
          subscriber.next(part);
        };
        listeners = [...listeners, { next, subscriber }];
        inTurn(undefined, () => subscriber.next(last));
        if (ended) complete();
        return () => {
          listeners = listeners.filter((other) => other.subscriber !== subscriber);
        };
      }),
    set(state, first) {
      if (ended) return;
      value = state;
      const audience = listeners;
      inTurn(() => {
        for (const { next } of audience) next(state);
      }, first);
    },
    complete,
  };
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
