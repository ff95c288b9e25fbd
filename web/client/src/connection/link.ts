import { fromEvent, merge, type Observable, Subject, Subscription } from "rxjs";
import { createStore, whole } from "../store.js";
import type { ClientOptions, ConnectionStatus } from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import { DEFAULT_TIMEOUT_MS, type Http } from "./http.js";
import { type Receive, serverSentEvents, webSocket } from "./transports.js";

/** Spans the moment between one view going and the next coming. */
export const LINGER_MS = 1000;
/** A connection that ends sooner has failed, so one that keeps being dropped backs off too. */
const STABLE_MS = 1000;
/** One late heartbeat is forgiven. */
const SILENT_INTERVALS = 2;
/** Added to the failures behind a wait that is in no hurry, which makes it 8 times as long. */
export const PATIENT = 3;

export type Timer = ReturnType<typeof setTimeout> | undefined;

/** The one connection to the user's topic. It is open while anything holds it, and mends itself. */
export interface Link {
  events$: Observable<AgentEvent>;
  connection$: Observable<ConnectionStatus>;
  getConnection(): ConnectionStatus;
  /** Opens the connection if need be, until the subscription is ended. */
  hold(): Subscription;
  /** Tries at once, unless the link is known to be good. */
  reconnect(): void;
  /** The wait after so many failures, jittered so that a restarted server is not met by all its clients at once. */
  backoff(failures: number): number;
}

/** `route` gets each event ahead of `events$`. A plain call spares a token the cost of a subject. */
export function createLink(
  options: ClientOptions,
  http: Http,
  closed$: Observable<unknown>,
  route: (event: AgentEvent) => void,
): Link {
  const { timeoutMs = DEFAULT_TIMEOUT_MS, backoff: { initialMs = 250, maxMs = 15_000 } = {} } = options;
  const Socket = (options.WebSocket as typeof WebSocket | undefined) ?? globalThis.WebSocket;
  const transport = Socket && options.transport !== "sse" ? webSocket(Socket, http) : serverSentEvents(http);
  const { getState, select, set, complete } = createStore<ConnectionStatus>("connecting");
  const events$ = new Subject<AgentEvent>();
  let holders = 0;
  let closed = false;
  /** The page's listeners, for as long as the link is in use. */
  let inUse: Subscription | undefined;
  let attempt: AbortController | undefined;
  /** Gives up on the current attempt, or starts the next. */
  let timer: Timer;
  let linger: Timer;
  let failures = 0;
  let refusals = 0;
  /** When the current attempt came up, or 0. */
  let liveAt = 0;
  /** When a heartbeat is overdue by the wall clock, which runs on while a sleeping device's timers do not. */
  let overdueAt = 0;

  const backoff = (count: number) => (Math.min(maxMs, initialMs * 2 ** count) * (1 + Math.random())) / 2;

  function abandon(): void {
    clearTimeout(timer);
    attempt?.abort();
    if (liveAt && Date.now() - liveAt > STABLE_MS) failures = refusals = 0;
    liveAt = overdueAt = 0;
  }

  function retry(status?: number): void {
    abandon();
    const refused = status === 401 || status === 403;
    // A first refusal is most likely a token that has expired, and the next attempt fetches another.
    const lasting = refused && refusals++ > 0;
    timer = setTimeout(connect, lasting ? backoff(PATIENT + refusals - 2) : refused ? 0 : backoff(failures++));
    set(lasting ? "unauthorized" : refused ? "connecting" : "offline");
  }

  function connect(): void {
    abandon();
    attempt = new AbortController();
    const { signal } = attempt;
    let silences = 0;

    // Counting silent intervals costs a token nothing. A timer reset by each would cost more than the rest of its path.
    function listen(intervalMs: number): void {
      clearTimeout(timer);
      timer = setTimeout(() => (silences++ < SILENT_INTERVALS ? listen(intervalMs) : retry()), intervalMs);
    }

    const receive: Receive = (frame) => {
      silences = 0;
      if (!frame || signal.aborted) return;
      if (frame.type !== "heartbeat") {
        route(frame);
        if (events$.observed) events$.next(frame);
        return;
      }
      listen(frame.intervalMs);
      liveAt ||= Date.now();
      overdueAt = Date.now() + frame.intervalMs * SILENT_INTERVALS;
      set("live");
    };
    const ended = (error: unknown) => signal.aborted || retry((error as { status?: number } | undefined)?.status);

    timer = setTimeout(retry, timeoutMs);
    http
      .renewToken()
      .then((token) => signal.aborted || transport(token, signal, receive))
      .then(ended, ended);
  }

  function reconnect(): void {
    if (!inUse || Date.now() < overdueAt) return;
    connect();
    if (getState() === "live") set("connecting");
  }

  function stop(): void {
    clearTimeout(linger);
    abandon();
    inUse?.unsubscribe();
    inUse = undefined;
    set(closed ? "offline" : "connecting");
  }

  function watchPage(): Subscription {
    const pageEvents = globalThis.document ? ["online", "offline", "visibilitychange"] : [];
    return merge(...pageEvents.map((type) => fromEvent(window, type))).subscribe(({ type }) => {
      if (type === "offline") retry();
      else if (type === "online" || !document.hidden) reconnect();
    });
  }

  closed$.subscribe(() => {
    closed = true;
    stop();
    complete();
    events$.complete();
  });

  return {
    events$,
    connection$: select(whole),
    getConnection: getState,
    hold() {
      holders++;
      clearTimeout(linger);
      if (!inUse && !closed) {
        inUse = watchPage();
        connect();
      }
      return new Subscription(() => {
        if (!--holders && !closed) linger = setTimeout(stop, LINGER_MS);
      });
    },
    reconnect,
    backoff,
  };
}
