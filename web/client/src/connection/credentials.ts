import { ThroughlineError } from "../error.js";
import type { Token } from "../types.js";

/** The token, fetched once for all who need it at the same time. */
export class Credentials {
  readonly #source: Token | undefined;
  #token: Promise<string | undefined> | undefined;

  constructor(source: Token | undefined) {
    this.#source = source;
  }

  get(): Promise<string | undefined> {
    this.#token ??= this.#fetch();
    return this.#token;
  }

  /** Makes the next `get` fetch a token, unless the one that failed has been replaced already. */
  forget(failed = this.#token): void {
    if (failed === this.#token) this.#token = undefined;
  }

  async #fetch(): Promise<string | undefined> {
    const source = this.#source;
    const token = (typeof source === "function" ? await source() : source)?.trim();
    // Such a token fits in no header, and the platform's error would quote it.
    if (token && /[^\w.-]/.test(token)) throw new ThroughlineError("unauthorized", "The token is not a JWT.", 401);
    return token;
  }
}
