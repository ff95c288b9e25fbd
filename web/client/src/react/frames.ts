// However fast events come, React hears of them once a frame.
import { useMemo, useSyncExternalStore } from "react";
import type { Observable } from "rxjs";

/** A hidden tab draws no frames, and still has to reach its final state. */
const NO_FRAME_MS = 250;

/** One set for all hooks, so that they commit together. */
const due = new Set<() => void>();
let unschedule: (() => void) | undefined;

function flush(): void {
  unschedule?.();
  unschedule = undefined;
  const publishers = [...due];
  due.clear();
  for (const publish of publishers) publish();
}

export function schedule(publish: () => void): void {
  due.add(publish);
  if (unschedule) return;
  const frame = globalThis.requestAnimationFrame?.(flush);
  const timer = setTimeout(flush, NO_FRAME_MS);
  unschedule = () => {
    globalThis.cancelAnimationFrame?.(frame);
    clearTimeout(timer);
  };
}

export interface Source<State> {
  state$: Observable<State>;
  getState(): State;
}

/** A source's state, as of the last frame. A change of `key` subscribes again. */
export function useFramedState<State>(source: Source<State>, serverState: State, key?: string): State {
  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` is there to cause the new subscription.
  const [subscribe, getSnapshot] = useMemo(() => {
    // React reads the snapshot after each commit too, and would commit again if it were the live state.
    let shown = source.getState();
    const subscribe = (notify: () => void) => {
      const publish = () => {
        shown = source.getState();
        notify();
      };
      let subscribed = false;
      const subscription = source.state$.subscribe(() => subscribed && schedule(publish));
      subscribed = true;
      publish();
      return () => {
        subscription.unsubscribe();
        due.delete(publish);
      };
    };
    return [subscribe, () => shown] as const;
  }, [source, key]);
  return useSyncExternalStore(subscribe, getSnapshot, () => serverState);
}

/** Wraps methods so that what they change is shown at once, and not a frame later. */
export function immediate<Methods extends object>(methods: Methods): Methods {
  const wrap =
    (method: (...args: unknown[]) => unknown) =>
    (...args: unknown[]) => {
      const result = method(...args);
      flush();
      return result;
    };
  return Object.fromEntries(Object.entries(methods).map(([name, method]) => [name, wrap(method)])) as Methods;
}
