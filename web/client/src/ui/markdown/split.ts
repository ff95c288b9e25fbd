import type { MarkedToken, Tokens } from "marked";
import { lex } from "./lex.js";

/** The finished start of a block that is still growing. */
export interface Split {
  head: MarkedToken;
  /** How much of the block's source `head` stands for. */
  length: number;
  /** Source that makes the rest read as the same kind of block: a table's header, or a fence. */
  lead: string;
}

/** Emphasis or a link that opened this near the end may still close. */
const INLINE_REACH = 500;

/** Finds a place after which a long block can be parsed without its start. */
export function split(block: MarkedToken): Split | undefined {
  switch (block.type) {
    case "paragraph":
      return splitParagraph(block);
    case "list": {
      const items = block.items.slice(0, -2);
      const source = items.map((item) => item.raw).join("");
      if (items.length === 0 || !block.raw.startsWith(source)) return undefined;
      return { head: { ...block, items }, length: source.length, lead: "" };
    }
    case "blockquote":
      return splitQuote(block);
    case "table":
      return splitLines(block.raw, 2);
    case "code":
      return block.codeBlockStyle ? undefined : splitLines(block.raw, 1);
    default:
      return undefined;
  }
}

/** Puts a split block together again. The head's children keep their identity, so they are not drawn again. */
export function join(head: MarkedToken, rest: MarkedToken | undefined): MarkedToken | undefined {
  if (head.type === "paragraph" && rest?.type === "paragraph") {
    return { ...head, raw: "", tokens: head.tokens.concat(rest.tokens) };
  }
  if (head.type === "blockquote" && rest?.type === "blockquote") {
    return { ...head, raw: "", tokens: head.tokens.concat(rest.tokens) };
  }
  if (head.type === "list" && rest?.type === "list") {
    const loose = head.loose || rest.loose;
    const items = [head, rest].flatMap((list) => (list.loose === loose ? list.items : list.items.map(loosen)));
    return { ...head, raw: "", loose, items };
  }
  if (head.type === "table" && rest?.type === "table") return { ...head, raw: "", rows: head.rows.concat(rest.rows) };
  if (head.type === "code" && rest?.type === "code") return { ...head, raw: "", text: head.text + rest.text };
  return undefined;
}

/** One blank line anywhere in a list makes paragraphs of all its items. */
function loosen(item: Tokens.ListItem): Tokens.ListItem {
  const tokens = item.tokens.map((token) => (token.type === "text" ? { ...token, type: "paragraph" } : token));
  return { ...item, loose: true, tokens };
}

/** Cuts before a paragraph that follows a blank line, and that is not the last, which may yet become something else. */
function splitQuote(block: Tokens.Blockquote): Split | undefined {
  const cut = block.tokens
    .slice(0, -2)
    .findLastIndex(({ type }, index) => type === "paragraph" && block.tokens[index - 1]?.type === "space");
  if (cut < 0) return undefined;
  const tokens = block.tokens.slice(0, cut);
  const inner = tokens.map(({ raw }) => raw).join("");
  const source = `${block.raw.split("\n", inner.split("\n").length - 1).join("\n")}\n`;
  if (source.replace(/^> ?/gm, "") !== inner) return undefined;
  return { head: { ...block, tokens }, length: source.length, lead: "" };
}

function splitLines(source: string, leadLines: number): Split | undefined {
  const lines = source.trimEnd().split("\n");
  if (lines.length < leadLines + 3) return undefined;
  const start = `${lines.slice(0, -2).join("\n")}\n`;
  const lead = `${lines.slice(0, leadLines).join("\n")}\n`;
  const [head] = lex(start);
  // The lexer drops the line break after a last line that is not blank.
  if (head?.type === "code" && !head.text.endsWith("\n")) head.text += "\n";
  return head && { head, length: start.length, lead };
}

/** Cuts in plain text, before a letter, where the rest cannot look like the start of another block. */
function splitParagraph(block: Tokens.Paragraph): Split | undefined {
  const limit = block.raw.length - INLINE_REACH;
  let offset = 0;
  let cut = 0;
  for (const token of block.tokens) {
    if (offset >= limit || !block.raw.startsWith(token.raw, offset)) break;
    const before = token.type === "text" && /^.*[ \P{ASCII}](?=\p{L})/su.exec(token.raw.slice(0, limit - offset));
    if (before) cut = offset + before[0].length;
    offset += token.raw.length;
  }
  // The letter after the cut keeps a space before it from being trimmed, and is then taken off.
  const [head] = cut ? lex(`${block.raw.slice(0, cut)}x`) : [];
  const last = head?.type === "paragraph" ? head.tokens.at(-1) : undefined;
  if (!head || last?.type !== "text") return undefined;
  last.text = last.text.slice(0, -1);
  return { head, length: cut, lead: "" };
}
