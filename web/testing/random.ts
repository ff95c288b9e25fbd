/** A seeded source of numbers in [0, 1), or of whole numbers below a `limit`. */
export function seeded(seed: number): (limit?: number) => number {
  let state = ((Math.imul(seed, 0x9e3779b1) >>> 0) % 2147483646) + 1;
  return (limit) => {
    state = (state * 48271) % 2147483647;
    return limit === undefined ? state / 2147483647 : state % limit;
  };
}
