import { defer, firstValueFrom, type Observable, takeUntil, throwIfEmpty, timeout } from "rxjs";
import { messageOf, ThroughlineError } from "../error.js";
import type { ClientOptions } from "../types.js";
import type { Problem } from "../wire.generated.js";

export const DEFAULT_TIMEOUT_MS = 30_000;

/** Requests to one server, as one user. */
export interface Http {
  base: string;
  /** Fetches a token, which later requests use too. */
  renewToken(): Promise<string | undefined>;
  /** Gives a 2xx response, and throws anything else. */
  open(path: string, init: RequestInit, token: string | undefined): Promise<Response>;
  /** Gives the answer's JSON, or throws a `ThroughlineError`. A refused token is renewed once. */
  request<Answer>(method: string, path: string, body?: object): Promise<Answer>;
}

export function createHttp(options: ClientOptions, closed$: Observable<unknown>): Http {
  const { url, token: source, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  if (!/^(https?:|\/|$)/.test(url)) throw new TypeError("`url` must start with http:, https: or /.");
  const base = `${url.replace(/\/$/, "")}/v1/`;
  /** One fetch serves all who need a token at the same time. */
  let current: Promise<string | undefined> | undefined;

  async function fetchToken(): Promise<string | undefined> {
    const token = (typeof source === "function" ? await source() : source)?.trim();
    // Such a token fits in no header, and the platform's error would quote it.
    if (token && /[^\w.-]/.test(token)) throw new ThroughlineError("unauthorized", "The token is not a JWT.", 401);
    return token;
  }

  const renewToken = () => (current = fetchToken());

  async function open(path: string, init: RequestInit, token: string | undefined): Promise<Response> {
    const response = await (options.fetch ?? fetch)(base + path, {
      ...init,
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      credentials: token ? undefined : "include",
      // Chromium makes a read wait for a cacheable one of the same URL, and an event stream never ends.
      cache: init.body ? undefined : "no-store",
    });
    const { ok, status } = response;
    if (ok) return response;
    const problem: Partial<Problem> | undefined = await response.json().catch(() => {});
    throw new ThroughlineError(problem?.code ?? "http", problem?.detail ?? `HTTP ${status}`, status);
  }

  async function request<Answer>(method: string, path: string, value?: object, isRepeat?: true): Promise<Answer> {
    const abort = new AbortController();
    let code = "malformed";
    let token: typeof current;
    const answer$ = defer(async () => {
      const body = JSON.stringify(value);
      code = "network";
      token = current ?? renewToken();
      const response = await open(path, { method, body, signal: abort.signal }, await token);
      return JSON.parse((await response.text()) || "null");
    });
    const closed = () => new ThroughlineError("closed", "The client is closed.");
    try {
      return await firstValueFrom(answer$.pipe(timeout(timeoutMs), takeUntil(closed$), throwIfEmpty(closed)));
    } catch (cause) {
      abort.abort();
      const error =
        cause instanceof ThroughlineError
          ? cause
          : new ThroughlineError(code, `The request failed: ${messageOf(cause)}`);
      const refused = error.status === 401;
      // With no status, it may be the token function that failed or hung.
      if ((refused || !error.status) && current === token) current = undefined;
      if (refused && !isRepeat) return request(method, path, value, true);
      throw error;
    }
  }

  return { base, renewToken, open, request };
}

export function conversationPath(id: string, route = ""): string {
  return `conversations/${encodeURIComponent(id)}${route}`;
}
