import { Lexer, type MarkedToken, type Token, Tokenizer, type TokensList } from "marked";

/** Reads HTML as ordinary text. `<br>` is the exception, being the only way to break a line in a table. */
class TextOnlyTokenizer extends Tokenizer {
  override html(): undefined {}

  override tag(source: string): ReturnType<Tokenizer["tag"]> {
    return /^<br ?\/?>/i.test(source) ? super.tag(source) : undefined;
  }
}

/** Each level reads all that is inside it again, so deeper nesting stays as its source. */
const DEEPEST = 16;

class ShallowLexer extends Lexer {
  #depth = 0;

  override blockTokens(source: string, tokens: Token[] = [], isClipped?: boolean): TokensList {
    return this.#descend(source, tokens, () => super.blockTokens(source, tokens, isClipped)) as TokensList;
  }

  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    return this.#descend(source, tokens, () => super.inlineTokens(source, tokens));
  }

  #descend(source: string, tokens: Token[], read: () => Token[]): Token[] {
    if (this.#depth++ > DEEPEST) tokens.push({ type: "escape", raw: source, text: source });
    else read();
    this.#depth--;
    return tokens;
  }
}

export function lex(source: string): MarkedToken[] {
  return new ShallowLexer({ gfm: true, breaks: true, tokenizer: new TextOnlyTokenizer() }).lex(source) as MarkedToken[];
}
