// A value that has not changed keeps its identity, so that nothing is redrawn for it.

/** The new value, or the old one if they have the same JSON. */
export const unlessEqual = <Value>(old: Value | undefined, value: Value): Value =>
  JSON.stringify(old) === JSON.stringify(value) ? (old as Value) : value;

/** The new array or object, or the old one if they hold the very same values. */
export const unlessSame = <Value extends object>(old: Value, value: Value): Value => {
  const before = Object.values(old);
  const after = Object.values(value);
  return before.length === after.length && after.every((item, index) => item === before[index]) ? old : value;
};
