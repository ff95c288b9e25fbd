import { memo, type ReactNode, useMemo, useRef, useState } from "react";
import { Boundary } from "../boundary.js";
import { Button } from "../buttons.js";
import { nodes } from "./nodes.js";
import { NOTHING_PARSED, parseFinished, parseGrowing } from "./parse.js";
import { usePaced } from "./use-paced.js";

export interface MarkdownProps {
  text: string;
  /** Whether more is to come. Only the tail of the text is then parsed again. */
  streaming?: boolean | undefined;
}

/** GitHub-flavoured Markdown from an untrusted source: HTML stays text, and only plain links are links. */
export const Markdown = memo(function Markdown(props: MarkdownProps): ReactNode {
  return (
    <div className="tl-markdown">
      {/* No text may take the chat down, whatever the parser makes of it. */}
      <Boundary fallback={<p className="tl-plain">{props.text}</p>}>
        <Blocks {...props} />
      </Boundary>
    </div>
  );
});

/** A finished text is drawn in one task, so what it has beyond this waits until it is asked for, and is then paced. */
const LONGEST_AT_ONCE = 50_000;

function Blocks({ text, streaming = false }: MarkdownProps): ReactNode {
  const [isWhole, setWhole] = useState(streaming);
  if (streaming && !isWhole) setWhole(true);
  const wanted = isWhole ? text : text.slice(0, LONGEST_AT_ONCE);
  const isCut = wanted.length < text.length;
  const shown = usePaced(wanted, streaming, streaming || isCut);
  const isGrowing = streaming || shown.length < text.length;
  // Only a cache: what a discarded render leaves here is as good a starting point as any.
  const parsed = useRef(NOTHING_PARSED);
  const blocks = useMemo(() => {
    parsed.current = (isGrowing ? parseGrowing : parseFinished)(parsed.current, shown);
    return nodes(parsed.current.blocks);
  }, [shown, isGrowing]);
  return (
    <>
      {blocks}
      {isCut && (
        <Button aria-expanded={false} onClick={() => setWhole(true)}>
          Show the rest
        </Button>
      )}
    </>
  );
}
