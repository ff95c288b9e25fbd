import { Lexer, type MarkedToken, Tokenizer } from "marked";

/** Reads HTML as ordinary text. `<br>` is the exception, being the only way to break a line in a table. */
class TextOnlyTokenizer extends Tokenizer {
  override html(): undefined {}

  override tag(source: string): ReturnType<Tokenizer["tag"]> {
    return /^<br ?\/?>/i.test(source) ? super.tag(source) : undefined;
  }
}

export function lex(source: string): MarkedToken[] {
  return new Lexer({ gfm: true, breaks: true, tokenizer: new TextOnlyTokenizer() }).lex(source) as MarkedToken[];
}
