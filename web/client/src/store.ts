import type { ChatState, ChatStreams } from "./chat.js";
import { Observable } from "./rx.js";

/** Makes a stream of one part of a state, which emits the current part and then each change to it. */
export type Select<State> = <Part = State>(pick?: (state: State) => Part) => Observable<Part>;

/** A value whose changes reach every subscriber in order, even when a subscriber changes it from its callback. */
export type Store<State> = [
  getState: () => State,
  select: Select<State>,
  /** `first` runs once the state is in place, and before any subscriber hears of it. */
  set: (state: State, first?: () => void) => void,
  /** Completes the streams, after the changes that were made before. */
  complete: () => void,
];

export const createStore = <State>(value: State): Store<State> => {
  /** Replaced and never mutated, so that a change goes only to those who listened when it was made. */
  let listeners: ((state: State, isLast?: true) => void)[] = [];
  const waiting: (() => void)[] = [];
  let busy = false;
  let ended: true | undefined;

  /** Runs `first` at once, and `emit` after every emission that is already under way or waiting. */
  const inTurn = (first?: () => void, emit?: () => void): void => {
    const isNested = busy;
    busy = true;
    if (emit && isNested) waiting.push(emit);
    first?.();
    if (isNested) return;
    emit?.();
    while (waiting.length) waiting.shift()?.();
    busy = false;
  };

  const set = (state: State, first?: () => void, isLast?: true): void => {
    if (ended) return;
    value = state;
    ended = isLast;
    const audience = listeners;
    inTurn(first, () => {
      for (const listener of audience) listener(state, isLast);
    });
  };

  const select = <Part>(pick = (state: State) => state as unknown as Part) =>
    new Observable<Part>((subscriber) => {
      let last = pick(value);
      const listener = (state: State, isLast?: true) => {
        const part = pick(state);
        if (part !== last) {
          last = part;
          subscriber.next(part);
        }
        if (isLast) subscriber.complete();
      };
      listeners = [...listeners, listener];
      inTurn(() => subscriber.next(last));
      if (ended) subscriber.complete();
      return () => {
        listeners = listeners.filter((other) => other !== listener);
      };
    });

  return [() => value, select, set, () => set(value, undefined, true)];
};

export const chatStreams = <State extends ChatState>(
  select: Select<State>,
  getState: () => State,
): ChatStreams<State> => {
  return {
    messages$: select((state) => state.messages),
    status$: select((state) => state.status),
    error$: select((state) => state.error),
    state$: select(),
    getState,
  };
};
