import type { Observable } from "rxjs";
import { isTransient, type ThroughlineError } from "../error.js";
import { filter, firstValueFrom, merge, skip, timer } from "../rx.js";
import type { ClientOptions } from "../types.js";
import type { AgentEvent } from "../wire.generated.js";
import { createHttp, type Request, type Until } from "./http.js";
import { createLink, type Link } from "./link.js";

/** While events flow there is no outage, so a request that fails this often is itself at fault. */
const FAILURES_WHILE_LIVE = 8;

/** The server as the rest of the client sees it: requests, the event link, and waits that end when the client does. */
export interface Backend extends Link {
  request: Request;
  until: Until;
  /** Makes a request that is safe to repeat until it has an answer, or is no longer `wanted`. */
  insist<Answer>(path: string, body?: object, wanted?: () => boolean): Promise<Answer>;
}

export const createBackend = (
  options: ClientOptions,
  closed$: Observable<unknown>,
  route: (event: AgentEvent) => void,
): Backend => {
  const until: Until = (...streams) => firstValueFrom(merge(closed$, ...streams));
  const [request, transport] = createHttp(options, until);
  const link = createLink(options, transport, closed$, until, route);
  const reconnected$ = link.connection$.pipe(
    skip(1),
    filter((status) => status === "live"),
  );

  return {
    ...link,
    request,
    until,
    async insist(path, body, wanted = () => true) {
      for (let failures = 0, whileLive = 0; ; failures++) {
        try {
          return await request(path, body);
        } catch (error) {
          whileLive = link.getConnection() === "live" ? whileLive + 1 : 0;
          if (!isTransient(error as ThroughlineError) || whileLive === FAILURES_WHILE_LIVE) throw error;
          await until(timer(link.backoff(failures)), reconnected$);
          if (!wanted()) throw error;
        }
      }
    },
  };
};
