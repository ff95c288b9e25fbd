import { memo, type ReactNode, useMemo, useRef } from "react";
import { Boundary } from "../boundary.js";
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
      {/* Nesting can be deep enough to overflow the parser's stack. */}
      <Boundary fallback={<p className="tl-plain">{props.text}</p>}>
        <Blocks {...props} />
      </Boundary>
    </div>
  );
});

function Blocks({ text, streaming = false }: MarkdownProps): ReactNode {
  const shown = usePaced(text, streaming);
  const isGrowing = streaming || shown.length < text.length;
  // Only a cache: what a discarded render leaves here is as good a starting point as any.
  const parsed = useRef(NOTHING_PARSED);
  return useMemo(() => {
    parsed.current = (isGrowing ? parseGrowing : parseFinished)(parsed.current, shown);
    return nodes(parsed.current.blocks);
  }, [shown, isGrowing]);
}
