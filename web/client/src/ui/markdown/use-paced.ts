import { useEffect, useReducer, useRef } from "react";
import { schedule } from "../../react/frames.js";

/** About 500 tokens, which is 30,000 a second: no model is held back, and no frame is long. */
const CHARACTERS_A_FRAME = 2000;

/** As much of a text as to draw now. While it `mayGrow`, a burst is spread over the frames that follow it. */
export function usePaced(text: string, isStreaming: boolean, mayGrow: boolean): string {
  const drawn = useRef(isStreaming ? 0 : Number.POSITIVE_INFINITY);
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  const shown = text.slice(0, drawn.current + CHARACTERS_A_FRAME);
  useEffect(() => {
    const isBehind = shown.length < text.length;
    drawn.current = (mayGrow || isBehind) && !document.hidden ? shown.length : Number.POSITIVE_INFINITY;
    // The hooks' own schedule, so that this commits together with the next tokens.
    if (isBehind) schedule(redraw);
  });
  return shown;
}
