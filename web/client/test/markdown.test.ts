// The streaming parser against a parse of the whole text.
import { expect, test } from "vitest";
import { seeded } from "../../testing/random.ts";
import { highlight } from "../src/ui/markdown/highlighter.ts";
import { NOTHING_PARSED, parseFinished, parseGrowing } from "../src/ui/markdown/parse.ts";

const many = (count, make, between = "\n") => Array.from({ length: count }, (_, index) => make(index)).join(between);
const BLOCKS = {
  paragraph: (size) => many(size, (n) => `Word ${n} is **very bold** or [a link](https://a.example/${n}), 2 > 1.`, " "),
  chinese: (size) => many(size, () => "这是一个很长的段落，没有空格。", ""),
  lines: (size) => many(size, (n) => `line ${n} with \`some code\` in it`),
  list: (size) => many(size, (n) => `${n + 1}. item *${n}*\n     - inner ${n}`),
  "loose list": (size) => many(size + 1, (n) => `- item ${n}`, "\n\n"),
  quote: (size) => many(size, (n) => (n % 7 === 3 ? "> ```\n> a\n>\n> b\n> ```" : `> Said *${n}*\n> twice.`), "\n>\n"),
  table: (size) => `| a | b |\n|---|--:|\n${many(size, (n) => `| **${n}** | cell ${n} |`)}`,
  code: (size) => `\`\`\`js\n${many(size, (n) => `let x${n} = "*" + y;${"\n".repeat(n % 3)}`)}\n\`\`\``,
};
const SMALL = ["# Heading", "Setext\n===", "> quote\n> more", "---", "~~~\n```\n~~~", "<div>\nhtml\n</div>"];

/** What is drawn: no source, and neighbouring texts as one. */
function drawn(tokens) {
  const shown = [];
  for (const { type, text, tokens: inner, items, rows, href, depth, start } of tokens) {
    const children = inner ?? items ?? rows?.flat();
    if (type === "text" && !children && typeof shown.at(-1) === "string") shown[shown.length - 1] += text;
    else if (type === "text" && !children) shown.push(text);
    else if (type !== "space") shown.push({ type, href, depth, start, content: children ? drawn(children) : text });
  }
  return shown;
}

function stream(text, step, onFrame = () => {}) {
  let parsed = NOTHING_PARSED;
  for (let end = 0; end < text.length;) {
    end += step();
    parsed = parseGrowing(parsed, text.slice(0, end));
    onFrame(parsed);
  }
  return parsed;
}

test("a text parsed as it arrives equals the text parsed whole", () => {
  for (let seed = 1; seed <= 40; seed++) {
    const below = seeded(seed);
    const makers = Object.values(BLOCKS);
    const block = () =>
      below(3) ? makers[below(makers.length)](below(5) ? 1 + below(4) : 250) : SMALL[below(SMALL.length)];
    const text = `${many(8, block, "\n\n")}\n\nThe end.`.replaceAll("\n", below(4) ? "\n" : "\r\n");
    const { blocks } = stream(text, () => 1 + below(below(2) ? 5 : 200));
    expect(drawn(blocks), `seed ${seed}`).toEqual(drawn(parseFinished(NOTHING_PARSED, text).blocks));
  }
});

/** `THROUGHLINE_FUZZ=50` tries 50 times as many mutations. */
const FUZZ = Number(process.env.THROUGHLINE_FUZZ ?? 1);
const MARKS = [
  ..."\n\n\n\r\t *_`~>#|-[]()<&\\\"'🌍",
  "\n\n",
  "\n\n",
  "```",
  "\n- ",
  "\n> ",
  "\n1. ",
  "    ",
  "\n===",
  "&amp;",
];

function mutated(text, below) {
  for (let edits = 1 + below(6); edits > 0; edits--) {
    const at = below(text.length + 1);
    text = text.slice(0, at) + MARKS[below(MARKS.length)] + text.slice(at + below(3));
  }
  return text;
}

const textIn = (shown) =>
  Array.isArray(shown) ? shown.map((node) => textIn(typeof node === "string" ? node : node.content)).join("") : shown;
const wordsOf = (shown) => textIn(shown).replace(/[^\p{L}\p{N}]/gu, "");

test("a mangled text that has arrived in pieces ends as the text parsed whole", { timeout: 30_000 * FUZZ }, () => {
  const makers = Object.values(BLOCKS);
  // Inline marks reach only so far in a paragraph that is split, so there only the words are compared. A stray
  // backtick would make words of links' addresses.
  const longMakers = makers.filter((make) => make !== BLOCKS.paragraph);
  for (let seed = 1; seed <= 100 * FUZZ; seed++) {
    const below = seeded(seed);
    const pick = (choices) => choices[below(choices.length)];
    const block = () => (below(15) === 0 ? pick(longMakers)(120) : below(3) ? pick(makers)(1 + below(3)) : pick(SMALL));
    const text = mutated(many(3, block, "\n\n"), below);
    const streamed = stream(text, () => 1 + below(below(2) ? 5 : text.length >> 2));
    const [{ blocks }, whole] = [parseFinished(streamed, text), parseFinished(NOTHING_PARSED, text)];
    const seen = text.length > 2000 ? (tokens) => wordsOf(drawn(tokens)) : drawn;
    expect(seen(blocks), `seed ${seed}`).toEqual(seen(whole.blocks));
  }
});

test("highlighting changes no character of mangled code", { timeout: 30_000 * FUZZ }, () => {
  const languages = "bash cpp css diff elixir go json markdown php python ruby rust sql tsx xml yaml".split(" ");
  const code = `// <span class="a">&lt;</span>\nfn f<T>(a: &T) { return "x\${y}" + '\\'' /* 1 < 2 */; }\n<a b="c">é</a>\n- k: v`;
  const textOf = (node) => (typeof node === "string" ? node : (node.props?.children ?? node).map(textOf).join(""));
  for (let seed = 1; seed <= 300 * FUZZ; seed++) {
    // The lexer leaves no carriage return in a block.
    const text = mutated(code, seeded(seed)).replaceAll("\r", "\n");
    const nodes = highlight(languages[seed % languages.length], text);
    expect(nodes, `seed ${seed}`).toBeInstanceOf(Array);
    expect(textOf(nodes), `seed ${seed}`).toBe(text);
  }
});

for (const [name, make] of Object.entries(BLOCKS)) {
  test(`only the tail of one huge block is parsed again: ${name}`, () => {
    let longest = 0;
    const measure = ({ source, offset }) => {
      longest = Math.max(longest, source.length - offset);
    };
    expect(stream(make(1500), () => 150, measure).blocks).toHaveLength(1);
    expect(longest).toBeLessThan(2500);
  });
}

test("nesting is read only so deep, and what is below that stays as text", () => {
  const depthOf = ({ tokens, items }) => 1 + Math.max(0, ...(tokens ?? items ?? []).map(depthOf));
  for (const [open, close] of [
    ["*a ", " b*"],
    ["**", "**"],
    ["> ", ""],
    ["- ", ""],
    ["> 1. ", ""],
  ]) {
    const { blocks } = parseFinished(NOTHING_PARSED, `${open.repeat(1600)}core${close.repeat(1600)}`);
    expect(depthOf({ tokens: blocks }), open).toBeLessThan(60);
    expect(JSON.stringify(drawn(blocks)), open).toContain("core");
  }
});

test("the finished text reuses blocks, unless a late link definition changes them", () => {
  const text = "First [link][a].\n\nSecond.\n\nThird.\n";
  const streamed = stream(text, () => 3);
  expect(parseFinished(streamed, text).blocks[0]).toBe(streamed.blocks[0]);
  expect(parseFinished(streamed, `${text}\n[a]: https://a.example`).blocks[0].tokens[1].href).toBe("https://a.example");
});
