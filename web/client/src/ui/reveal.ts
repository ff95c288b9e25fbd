/** Spells out characters that hide or reorder text, so that what is approved or saved is what was seen. */
export function reveal(text: string): string {
  return text.replace(
    /[\u200b\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}
