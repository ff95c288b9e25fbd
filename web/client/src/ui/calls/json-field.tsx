import type { ReactNode } from "react";
import type { JsonValue } from "../../wire.generated.js";

interface JsonFieldProps {
  label: string;
  text: string;
  onChange(text: string): void;
  autoFocus?: boolean;
}

export function JsonField({ label, text, onChange, ...native }: JsonFieldProps): ReactNode {
  return (
    <label className="tl-field">
      <span>{label}</span>
      <textarea
        className="tl-input"
        data-code
        rows={Math.min(12, text.split("\n").length + 1)}
        spellCheck={false}
        autoCapitalize="off"
        autoCorrect="off"
        value={text}
        onChange={(event) => onChange(event.target.value)}
        {...native}
      />
    </label>
  );
}

export function readJson(text: string): JsonValue {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not valid JSON: ${(error as Error).message}`);
  }
}
