import { characterEntitiesHtml4 } from "character-entities-html4";
import type { MarkedToken, Token, Tokens } from "marked";
import { createElement, memo, type ReactNode } from "react";
import { Icon } from "../icon.js";
import { CodeBlock } from "./code-block.js";
import { Link, Picture } from "./links.js";

const ENTITIES = new Map(Object.entries({ ...characterEntitiesHtml4, apos: "'" }));

function decode(text: string): string {
  return text.replace(/&(\w+);/g, (reference, name: string) => ENTITIES.get(name) ?? reference);
}

/** Text only ever grows at its end, so a token's position is its identity. */
export function nodes(tokens: Token[], inLink = false): ReactNode {
  return tokens.map((token, key) => createElement(Node, { key, token: token as MarkedToken, inLink }));
}

interface NodeProps {
  token: MarkedToken;
  inLink: boolean;
}

const Node = memo(function Node({ token, inLink }: NodeProps): ReactNode {
  const inside = (tokens: Token[]): ReactNode => nodes(tokens, inLink);
  switch (token.type) {
    case "text":
      return token.tokens ? inside(token.tokens) : decode(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p dir="auto">{inside(token.tokens)}</p>;
    case "heading":
      // Each message has a heading of level 2, and models skip levels freely: only the look follows the depth.
      return (
        <h3 dir="auto" data-depth={token.depth}>
          {inside(token.tokens)}
        </h3>
      );
    case "strong":
    case "em":
      return createElement(token.type, null, inside(token.tokens));
    case "del":
      // A single tilde nearly always means "about" or a range.
      return token.raw.startsWith("~~") ? <del>{inside(token.tokens)}</del> : <>~{inside(token.tokens)}~</>;
    case "codespan":
      return <code>{token.text}</code>;
    case "br":
    case "html":
      return <br />;
    case "hr":
      return <hr />;
    case "link":
      return <Link address={token.autolink ? token.href : decode(token.href)}>{nodes(token.tokens, true)}</Link>;
    case "image":
      return <Picture address={decode(token.href)} alt={decode(token.text)} inLink={inLink} />;
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.split(/\s/, 1)[0]?.toLowerCase()} />;
    case "blockquote":
      return <blockquote dir="auto">{inside(token.tokens)}</blockquote>;
    case "list":
      return createElement(
        token.ordered ? "ol" : "ul",
        { dir: "auto", start: token.ordered ? token.start : undefined },
        inside(token.items),
      );
    case "list_item":
      return <li data-task={token.task || undefined}>{inside(token.tokens)}</li>;
    case "checkbox":
      return (
        <span
          className="tl-tick"
          role="img"
          aria-label={token.checked ? "Done" : "Not done"}
          data-checked={token.checked}
        >
          {token.checked && <Icon name="check" />}
        </span>
      );
    case "table":
      return (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        <div className="tl-table" tabIndex={0}>
          <table>
            <thead>
              <Row cells={token.header} />
            </thead>
            <tbody>{token.rows.map((cells, key) => createElement(Row, { key, cells }))}</tbody>
          </table>
        </div>
      );
    default:
      return null;
  }
});

const Row = memo(function Row({ cells }: { cells: Tokens.TableCell[] }): ReactNode {
  return (
    <tr>
      {cells.map(({ header, text, align, tokens }, key) =>
        createElement(header && text ? "th" : "td", { key, "data-align": align }, nodes(tokens)),
      )}
    </tr>
  );
});
