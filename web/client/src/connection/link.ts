import { fromEvent, merge, Subject, Subscription } from "rxjs";
import type { ThroughlineError } from "../error.js";
import { Store } from "../store.js";
import type { ClientOptions, ConnectionStatus } from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import { DEFAULT_TIMEOUT_MS, type Http } from "./http.js";
import { chooseTransport, type Transport } from "./transports.js";

/** Spans the moment between one view going and the next coming. */
const LINGER_MS = 1000;
/** A connection that ends sooner has failed, so one that keeps being dropped backs off too. */
const STABLE_MS = 1000;
/** One late heartbeat is forgiven. */
const SILENT_INTERVALS = 2;
/** Added to the exponent of a wait that has no hurry: 8 times as long. */
export const PATIENT = 3;

/** The one connection to the user's topic. It is open while anything holds it, and mends itself. */
export class Link {
  readonly status = new Store<ConnectionStatus>("connecting");
  readonly events = new Subject<AgentEvent>();
  readonly #options: ClientOptions;
  readonly #http: Http;
  readonly #transport: Transport;
  #holders = 0;
  #closed = false;
  /** The page's listeners, for as long as the link is in use. */
  #inUse: Subscription | undefined;
  /** Ends the current attempt, or the wait for the next. */
  #abandon: (() => void) | undefined;
  #linger: ReturnType<typeof setTimeout> | undefined;
  #failures = 0;
  #refusals = 0;
  /** When the link counts as dead, by the wall clock, which runs on while a sleeping device's timers do not. */
  #deadline = 0;

  constructor(options: ClientOptions, http: Http) {
    this.#options = options;
    this.#http = http;
    this.#transport = chooseTransport(options, http);
  }

  get isLive(): boolean {
    return this.status.value === "live";
  }

  /** The wait after so many failures, jittered so that a restarted server is not met by all its clients at once. */
  backoff(failures: number): number {
    const { initialMs = 250, maxMs = 15_000 } = this.#options.backoff ?? {};
    return (Math.min(maxMs, initialMs * 2 ** failures) * (1 + Math.random())) / 2;
  }

  /** Opens the connection if need be, until the subscription is ended. */
  hold(): Subscription {
    this.#holders++;
    clearTimeout(this.#linger);
    if (!this.#inUse && !this.#closed) {
      this.#inUse = this.#watchPage();
      this.#connect();
    }
    return new Subscription(() => {
      if (!--this.#holders && !this.#closed) this.#linger = setTimeout(() => this.#stop("connecting"), LINGER_MS);
    });
  }

  /** Tries at once, unless the link is known to be good. */
  wake(): void {
    if (!this.#inUse || (this.isLive && Date.now() < this.#deadline)) return;
    this.#connect();
    if (this.isLive) this.status.set("connecting");
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#linger);
    this.#stop("offline");
    this.status.end();
    this.events.complete();
  }

  #stop(status: ConnectionStatus): void {
    this.#abandon?.();
    this.#inUse?.unsubscribe();
    this.#inUse = undefined;
    this.status.set(status);
  }

  #watchPage(): Subscription {
    if (!globalThis.document) return new Subscription();
    const changes$ = merge(
      fromEvent(window, "online"),
      fromEvent(window, "offline"),
      fromEvent(document, "visibilitychange"),
    );
    return changes$.subscribe(({ type }) => {
      if (type === "offline") this.#retry();
      else if (type === "online" || !document.hidden) this.wake();
    });
  }

  #connect(): void {
    this.#abandon?.();
    const abort = new AbortController();
    const { signal } = abort;
    let timer: ReturnType<typeof setTimeout>;
    let liveAt = Number.POSITIVE_INFINITY;
    let silences = 0;
    this.#abandon = () => {
      clearTimeout(timer);
      abort.abort();
      if (Date.now() - liveAt > STABLE_MS) this.#failures = this.#refusals = 0;
    };

    const ended = (error?: unknown) => {
      if (!signal.aborted) this.#retry((error as ThroughlineError | undefined)?.status);
    };
    // Counting silent ticks costs a token nothing, where a timer reset by each would cost more than the rest of its path.
    const listen = (intervalMs: number) => {
      clearTimeout(timer);
      timer = setTimeout(() => (silences++ < SILENT_INTERVALS ? listen(intervalMs) : ended()), intervalMs);
    };
    timer = setTimeout(ended, this.#options.timeoutMs ?? DEFAULT_TIMEOUT_MS);

    const { credentials } = this.#http;
    credentials.forget();
    credentials
      .get()
      .then((token) => {
        signal.throwIfAborted();
        return this.#transport(token, signal, {
          heard() {
            silences = 0;
          },
          heartbeat: (intervalMs) => {
            listen(intervalMs);
            this.#deadline = Date.now() + intervalMs * SILENT_INTERVALS;
            liveAt = Math.min(liveAt, Date.now());
            this.status.set("live");
          },
          event: (event) => this.events.next(event),
        });
      })
      .then(ended, ended);
  }

  #retry(status?: number): void {
    this.#abandon?.();
    const refused = status === 401 || status === 403;
    // A first refusal is most likely a token that has expired, and the next attempt fetches another.
    const refusals = refused ? ++this.#refusals : 0;
    const wait = refusals === 1 ? 0 : this.backoff(refused ? refusals - 2 + PATIENT : this.#failures++);
    const timer = setTimeout(() => this.#connect(), wait);
    this.#abandon = () => clearTimeout(timer);
    this.status.set(refusals > 1 ? "unauthorized" : refused ? "connecting" : "offline");
  }
}
