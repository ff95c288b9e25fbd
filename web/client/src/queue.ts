/** Starts each piece of work once those before it have settled. */
export type Queue = <Result>(work: () => Promise<Result>) => Promise<Result>;

export const createQueue = (): Queue => {
  let tail: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = tail.then(work);
    tail = result.catch(() => {});
    return result;
  };
};

/** Gives a function that queues the work, unless it is in the queue already and has yet to start. */
export const coalesce = (inOrder: Queue, work: () => Promise<unknown>): (() => void) => {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    inOrder(() => {
      waiting = false;
      return work();
    });
  };
};
