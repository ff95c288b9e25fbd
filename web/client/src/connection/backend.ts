import { filter, firstValueFrom, merge, type Observable, ReplaySubject, skip, timer } from "rxjs";
import { isTransient, type ThroughlineError } from "../error.js";
import { whole } from "../store.js";
import type { ClientOptions, ConnectionStatus } from "../types.js";
import { Http } from "./http.js";
import { Link } from "./link.js";

/** While events flow there is no outage, so a request that fails this often is itself at fault. */
const FAILURES_WHILE_LIVE = 8;

/** The server as the rest of the client sees it: requests, the event link, and waits that end when the client does. */
export class Backend {
  readonly closed$ = new ReplaySubject<void>(1);
  readonly http: Http;
  readonly link: Link;
  readonly status$: Observable<ConnectionStatus>;

  constructor(options: ClientOptions) {
    this.http = new Http(options, this.closed$);
    this.link = new Link(options, this.http);
    this.status$ = this.link.status.select(whole);
  }

  /** Waits for the first value of any of the streams, or for the client to close. */
  until(...streams: Observable<unknown>[]): Promise<unknown> {
    return firstValueFrom(merge(this.closed$, ...streams));
  }

  /** Makes a request that is safe to repeat until it has an answer, or is no longer `wanted`. */
  async insist<Answer>(method: string, path: string, body?: object, wanted = () => true): Promise<Answer> {
    const { link } = this;
    const reconnected$ = this.status$.pipe(
      skip(1),
      filter((status) => status === "live"),
    );
    for (let failures = 0, whileLive = 0; ; failures++) {
      try {
        return await this.http.request<Answer>(method, path, body);
      } catch (error) {
        whileLive = link.isLive ? whileLive + 1 : 0;
        if (!isTransient(error as ThroughlineError) || whileLive === FAILURES_WHILE_LIVE) throw error;
        await this.until(timer(link.backoff(failures)), reconnected$);
        if (!wanted()) throw error;
      }
    }
  }

  close(): void {
    this.closed$.next();
    this.link.close();
  }
}
