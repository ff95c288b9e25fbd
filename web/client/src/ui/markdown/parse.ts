import type { MarkedToken } from "marked";
import remend from "remend";
import { lex } from "./lex.js";
import { join, type Split, split } from "./split.js";

/** A reply's blocks, and what is needed to parse more of it without starting over. */
export interface Parsed {
  source: string;
  blocks: MarkedToken[];
  /** Blocks that no further text can change. */
  settled: MarkedToken[];
  /** The start of the block after those, if it has grown long. */
  carried: Split | undefined;
  /** Where the source that is still parsed each time begins. */
  offset: number;
}

export const NOTHING_PARSED: Parsed = { source: "", blocks: [], settled: [], carried: undefined, offset: 0 };

/** An open block longer than this is split, which bounds the work for each frame. */
const LONG_BLOCK = 2000;
/** No list marker is this long, so a first line of this length has shown what kind of block it starts. */
const TELLING_LENGTH = 40;
const LINK_DEFINITION = /^[ >]*\[[^[\]\n]+\]:/m;
const MENDING = {
  linkMode: "text-only",
  images: false,
  katex: false,
  singleTilde: false,
  htmlTags: false,
  comparisonOperators: false,
} as const;

/** Parses a text that is complete. If it continues `previous`, only its tail is read. */
export function parseFinished(previous: Parsed, text: string): Parsed {
  // A link definition changes what other blocks mean, however far away they are.
  if (previous.offset > 0 && !LINK_DEFINITION.test(text)) return parseGrowing(previous, text, false);
  return { ...NOTHING_PARSED, blocks: visible(lex(text)) };
}

/** Parses a text that is still arriving. If it continues `previous`, only its tail is read. */
export function parseGrowing(previous: Parsed, text: string, mends = true): Parsed {
  const source = text.replace(/\r\n?/g, "\n");
  let { settled, carried, offset } = source.startsWith(previous.source) ? previous : NOTHING_PARSED;
  const tail = (): string => (carried?.lead ?? "") + source.slice(offset);
  const advance = (length: number): void => {
    offset += length - (carried?.lead.length ?? 0);
  };

  let open = lex(tail());
  const { count, length } = finishedBlocks(open, tail());
  if (count > 0) {
    settled = settled.concat(resume(carried, open.slice(0, count)));
    advance(length);
    carried = undefined;
    open = open.slice(count);
  }

  const [first] = open;
  const cut = first && first.raw.length > LONG_BLOCK && tail().startsWith(first.raw) ? split(first) : undefined;
  const head = cut && (carried ? join(carried.head, cut.head) : cut.head);
  if (cut && head) {
    advance(cut.length);
    carried = { ...cut, head };
  }

  // Closes `**bold` and the like, so that their marks do not flash up.
  const isMendable = mends && open.at(-1)?.type !== "code" && tail().length < 2 * LONG_BLOCK;
  const shown = isMendable ? remend(tail(), MENDING) : tail();
  if (head || shown !== tail()) open = lex(shown);
  return { source, settled, carried, offset, blocks: settled.concat(resume(carried, open)) };
}

/** Counts the tokens before the last one that follows a blank line and is surely a block of its own. */
function finishedBlocks(tokens: MarkedToken[], source: string): { count: number; length: number } {
  let finished = { count: 0, length: 0 };
  let length = 0;
  for (const [count, token] of tokens.entries()) {
    const start = source.slice(length, length + TELLING_LENGTH);
    const isTelling = start.length === TELLING_LENGTH || start.includes("\n");
    const previous = tokens[count - 1]?.type;
    const isApart = previous === "heading" || source.endsWith("\n\n", length) || (previous && token.type === "code");
    if (token.type !== "space" && isApart && isTelling) finished = { count, length };
    if (!source.startsWith(token.raw, length)) break;
    length += token.raw.length;
  }
  return finished;
}

function resume(carried: Split | undefined, tokens: MarkedToken[]): MarkedToken[] {
  const blocks = visible(tokens);
  if (!carried) return blocks;
  const whole = join(carried.head, blocks[0]);
  return whole ? [whole, ...blocks.slice(1)] : [carried.head, ...blocks];
}

function visible(tokens: MarkedToken[]): MarkedToken[] {
  return tokens.filter((token) => token.type !== "space" && token.type !== "def");
}
