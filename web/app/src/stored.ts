/** A string that the browser keeps for all of its tabs, or for this page alone where storage is forbidden. */
export class Stored {
  readonly #key: string;
  #value: string | null = null;

  constructor(name: string) {
    this.#key = `throughline:${name}`;
  }

  get(): string | null {
    try {
      return localStorage.getItem(this.#key);
    } catch {
      return this.#value;
    }
  }

  set(value: string | null): void {
    this.#value = value;
    try {
      if (value === null) localStorage.removeItem(this.#key);
      else localStorage.setItem(this.#key, value);
    } catch {
      // `get` then gives the value above.
    }
  }

  /** Calls `listener` when another tab changes the value. */
  watch(listener: () => void, signal?: AbortSignal): void {
    addEventListener("storage", ({ key }) => (key === this.#key || key === null) && listener(), { signal });
  }
}
