import { defer, firstValueFrom, type Observable, takeUntil, throwIfEmpty, timeout } from "rxjs";
import { messageOf, ThroughlineError } from "../error.js";
import type { ClientOptions } from "../types.js";
import type { Problem } from "../wire.generated.js";
import { Credentials } from "./credentials.js";

export const DEFAULT_TIMEOUT_MS = 30_000;

/** Requests to one server, as one user. Every failure is a `ThroughlineError`. */
export class Http {
  readonly base: string;
  readonly credentials: Credentials;
  readonly #options: ClientOptions;
  readonly #closed$: Observable<unknown>;

  constructor(options: ClientOptions, closed$: Observable<unknown>) {
    if (!/^(https?:\/\/|\/|$)/i.test(options.url)) {
      throw new TypeError('`url` must start with http://, https:// or /, or be "".');
    }
    this.base = `${options.url.replace(/\/$/, "")}/v1/`;
    this.credentials = new Credentials(options.token);
    this.#options = options;
    this.#closed$ = closed$;
  }

  /** Makes a request and reads its answer. If the token is refused, it tries once more with a fresh one. */
  async request<Answer>(method: string, path: string, body?: object): Promise<Answer> {
    const init = { method, body: toJson(body) };
    return this.#attempt<Answer>(path, init).catch((error: ThroughlineError) =>
      error.status === 401 ? this.#attempt<Answer>(path, init) : Promise.reject(error),
    );
  }

  /** Gives a 2xx response, and throws anything else. */
  async open(path: string, init: RequestInit, token: string | undefined): Promise<Response> {
    const response = await (this.#options.fetch ?? fetch)(this.base + path, {
      ...init,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(init.body && { "content-type": "application/json" }),
      },
      credentials: token ? "same-origin" : "include",
      // Chromium makes a request wait for a cacheable one to the same URL, and an event stream never ends.
      cache: "no-store",
    });
    if (response.ok) return response;
    const { status } = response;
    const problem: Partial<Problem> | undefined = await response.json().catch(() => {});
    throw new ThroughlineError(
      problem?.code ?? `http_${status}`,
      problem?.detail ?? `The answer was ${status}.`,
      status,
    );
  }

  async #attempt<Answer>(path: string, init: RequestInit): Promise<Answer> {
    const abort = new AbortController();
    let token: Promise<string | undefined> | undefined;
    const answer$ = defer(async () => {
      token = this.credentials.get();
      const text = await (await this.open(path, { ...init, signal: abort.signal }, await token)).text();
      return text && JSON.parse(text);
    }).pipe(
      timeout(this.#options.timeoutMs ?? DEFAULT_TIMEOUT_MS),
      takeUntil(this.#closed$),
      throwIfEmpty(() => new ThroughlineError("closed", "The client is closed.")),
    );
    try {
      return await firstValueFrom(answer$);
    } catch (cause) {
      abort.abort();
      const error =
        cause instanceof ThroughlineError
          ? cause
          : new ThroughlineError("network", `No answer from the server: ${messageOf(cause)}`);
      // With no status, it may be the token function that failed or hung.
      if (!error.status || error.status === 401) this.credentials.forget(token);
      throw error;
    }
  }
}

export function conversationPath(id: string, route = ""): string {
  return `conversations/${encodeURIComponent(id)}${route}`;
}

function toJson(body: object | undefined): string | undefined {
  try {
    return JSON.stringify(body);
  } catch (cause) {
    throw new ThroughlineError("malformed", `This cannot be sent as JSON: ${messageOf(cause)}`);
  }
}
