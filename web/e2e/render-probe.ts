// Runs in the page. It watches React through the hook that its developer tools use, which production builds call too.

/** Counts commits by frame. Give it to `addInitScript`. */
export function installProbe(): void {
  let commits = 0;
  let commitsByFrame: number[] = [];
  let drawn = new Map<Element, unknown>();
  // React keeps an element's latest props on it, and each render makes new ones.
  const propsOf = (element: Element) => Object.entries(element).find(([key]) => key.startsWith("__reactProps"))?.[1];
  const onFrame = () => {
    commitsByFrame.push(commits);
    commits = 0;
    requestAnimationFrame(onFrame);
  };
  requestAnimationFrame(onFrame);

  Object.assign(window, {
    __REACT_DEVTOOLS_GLOBAL_HOOK__: { supportsFiber: true, inject: () => 1, onCommitFiberRoot: () => commits++ },
    probe: {
      start() {
        commits = 0;
        commitsByFrame = [];
        drawn = new Map(Array.from(document.querySelectorAll("article"), (element) => [element, propsOf(element)]));
      },
      read: () => ({
        commits: commitsByFrame.reduce((sum, count) => sum + count, 0),
        frames: commitsByFrame.length,
        mostInAFrame: Math.max(...commitsByFrame),
        messages: drawn.size,
        /** The places of the messages that were drawn again, counted from the end. */
        redrawn: Array.from(drawn).flatMap(([element, props], index) =>
          element.isConnected && propsOf(element) === props ? [] : [index - drawn.size],
        ),
      }),
    },
  });
}
