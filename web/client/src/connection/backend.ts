import { filter, firstValueFrom, merge, type Observable, skip, timer } from "rxjs";
import { isTransient, type ThroughlineError } from "../error.js";
import type { ClientOptions } from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import { createHttp, type Http } from "./http.js";
import { createLink, type Link } from "./link.js";

/** While events flow there is no outage, so a request that fails this often is itself at fault. */
const FAILURES_WHILE_LIVE = 8;

/** The server as the rest of the client sees it: requests, the event link, and waits that end when the client does. */
export interface Backend extends Http, Link {
  closed$: Observable<unknown>;
  /** Waits for the first value of any of the streams, or for the client to close. */
  until(...streams: Observable<unknown>[]): Promise<unknown>;
  /** Makes a request that is safe to repeat until it has an answer, or is no longer `wanted`. */
  insist<Answer>(method: string, path: string, body?: object, wanted?: () => boolean): Promise<Answer>;
}

export function createBackend(
  options: ClientOptions,
  closed$: Observable<unknown>,
  route: (event: AgentEvent) => void,
): Backend {
  const http = createHttp(options, closed$);
  const link = createLink(options, http, closed$, route);
  const until: Backend["until"] = (...streams) => firstValueFrom(merge(closed$, ...streams));
  const reconnected$ = link.connection$.pipe(
    skip(1),
    filter((status) => status === "live"),
  );

  return {
    ...http,
    ...link,
    closed$,
    until,
    async insist(method, path, body, wanted = () => true) {
      for (let failures = 0, whileLive = 0; ; failures++) {
        try {
          return await http.request(method, path, body);
        } catch (error) {
          whileLive = link.getConnection() === "live" ? whileLive + 1 : 0;
          if (!isTransient(error as ThroughlineError) || whileLive === FAILURES_WHILE_LIVE) throw error;
          await until(timer(link.backoff(failures)), reconnected$);
          if (!wanted()) throw error;
        }
      }
    },
  };
}
