import type { Observable, Subscription } from "rxjs";
import { share } from "./rx.js";

/** Keeps something going until the subscription is ended. */
export type Hold = () => Subscription;

/**
 * Runs `work$` once for all its holders, until the last has let go and `linger` has passed. The default spans React's
 * letting go and taking hold again in one task, under StrictMode and when a view is replaced.
 */
export const createHold = (work$: Observable<unknown>, linger: () => Promise<unknown> = async () => {}): Hold => {
  const shared$ = work$.pipe(share({ resetOnRefCountZero: linger }));
  return () => shared$.subscribe();
};
