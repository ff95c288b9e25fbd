import { readFileSync } from "node:fs";

export function deepFreeze(value) {
  if (value && typeof value === "object" && !Object.isFrozen(value) && !(value instanceof Error)) {
    Object.values(Object.freeze(value)).forEach(deepFreeze);
  }
  return value;
}

/** Everything that a stream emits. Each value is frozen, so that code which mutates it later throws. */
export function record(stream) {
  const values = [];
  Object.defineProperty(values, "completed", { value: false, writable: true });
  stream.subscribe({ next: (value) => values.push(deepFreeze(value)), complete: () => (values.completed = true) });
  return values;
}

/** The stories that the Rust fold generated. */
export function readStories() {
  const text = readFileSync(new URL("../reducer-vectors.generated.jsonl", import.meta.url), "utf8");
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export const texts = ({ messages }) => messages.map(({ content }) => content);
