import { defer, firstValueFrom, fromEvent, map, NEVER, race, retry, throwError, timer } from "rxjs";
import { duringFailover } from "../connection/backend.js";
import type { ThroughlineError } from "../error.js";
import { TRANSFER_TIMEOUT_MS } from "../timing.js";
import type { Client, Transfer } from "../types.js";
import type { Attachment } from "../wire.generated.js";
import { sendWithProgress } from "./progress.js";

const REPEAT_WAIT_MS = 2000;
/** Enough to outlast the transfers that are in the way. */
const MOST_WAITS_FOR_ROOM = TRANSFER_TIMEOUT_MS / REPEAT_WAIT_MS;

export interface UploadOptions {
  /** The default is a `File`'s own name. */
  name?: string;
  /** With either of these, a file that the agent's model cannot take is refused now, and not at the send. */
  agent?: string | undefined;
  conversationId?: string | undefined;
  signal?: AbortSignal;
  /** Gets the fraction that has been sent. It is called only in a browser, and not with the client's `fetch` option. */
  onProgress?(fraction: number): void;
}

/** Stores a file, for `send` to attach. It is safe to repeat. */
export async function uploadAttachment(client: Client, file: Blob, options: UploadOptions = {}): Promise<Attachment> {
  const { name = (file as Partial<File>).name ?? "file", agent, conversationId, signal, onProgress } = options;
  const query = new URLSearchParams({ name, ...(agent && { agent }), ...(conversationId && { conversationId }) });
  const bytes = await transfer(client, `attachments?${query}`, "PUT", signal, (own) => (url, init) => {
    const headers = { ...(init.headers as Record<string, string>), "content-type": "application/octet-stream" };
    const upload = { ...init, headers, body: file };
    return !own && onProgress && globalThis.XMLHttpRequest
      ? sendWithProgress(url, upload, onProgress)
      : (own ?? fetch)(url, upload);
  });
  return JSON.parse(await bytes.text());
}

/** An attachment's bytes. A plain link or `<img>` could not carry the token. */
export function fetchAttachment(client: Client, id: string, { signal }: { signal?: AbortSignal } = {}): Promise<Blob> {
  return transfer(client, `attachments/${encodeURIComponent(id)}`, "GET", signal, (own) => own ?? fetch);
}

/** Gives the answer's body. It outlasts a failover, and an abort rejects it with the signal's reason. */
async function transfer(
  client: Client,
  path: string,
  method: string,
  signal: AbortSignal | undefined,
  carrier: Transfer,
): Promise<Blob> {
  signal?.throwIfAborted();
  let body = new Blob();
  const carry: Transfer = (own) => async (url, init) => {
    const signals = [init.signal, signal].filter((one) => !!one);
    const response = await carrier(own)(url, { ...init, signal: AbortSignal.any(signals) });
    // Read here, so that a body which is cut short fails as any other request does.
    if (response.ok) body = await response.blob();
    return response;
  };
  const delay = (error: ThroughlineError, failures: number) => {
    // A server that refuses an expired token may hang up while the body is being sent. The repeat has a new token.
    if (error.code === "network" && failures === 1) return timer(0);
    // A user's downloads share the server's memory. An upload gets the same code for a quota, which no wait mends.
    const lacksRoom = method === "GET" && error.code === "limit_reached" && failures < MOST_WAITS_FOR_ROOM;
    return lacksRoom || duringFailover(error, failures) ? timer(REPEAT_WAIT_MS) : throwError(() => error);
  };
  const answer$ = defer(() => client.request(path, undefined, method, carry)).pipe(retry({ delay }));
  const aborted$ = signal ? fromEvent(signal, "abort").pipe(map(() => signal.throwIfAborted())) : NEVER;
  await firstValueFrom(race(aborted$, answer$));
  return body;
}
