import type { Backend } from "../connection/backend.js";
import { conversationPath } from "../connection/http.js";
import { PATIENT } from "../connection/link.js";
import { isTransient, type ThroughlineError } from "../error.js";
import { emptySession, reduceSession } from "../reducer.js";
import type { AgentEvent, MessagePage, Session } from "../wire.generated.js";
import { joinHistory } from "./history.js";

export interface ReplicaObserver {
  /** The session has changed: by this event, if there is one. */
  changed(event?: AgentEvent): void;
  /** The server will not sync this conversation. */
  refused(error: ThroughlineError): void;
}

/** A copy of one conversation's session, kept in step with the server's by the position rules of the protocol. */
export class Replica {
  session: Session = emptySession;
  ready: boolean;
  readonly #backend: Backend;
  readonly #id: string;
  readonly #observer: ReplicaObserver;
  /** The position of the last event applied. Epochs are never negative. */
  #epoch = -1;
  #seq = 0;
  /** Counts the snapshots taken, so that a late answer can tell that it is out of date. */
  #snapshots = 0;
  /** True for an id made up here, until something may have happened to it unseen. */
  #unused: boolean;
  /** Set while a snapshot is awaited. */
  #syncTimer: ReturnType<typeof setTimeout> | undefined;
  readonly #closedStreams = new Set<string>();
  #paging: Promise<void> | undefined;

  constructor(backend: Backend, id: string, isNew: boolean, observer: ReplicaObserver) {
    this.#backend = backend;
    this.#id = id;
    this.#observer = observer;
    this.ready = this.#unused = isNew;
  }

  /** Whatever happened while the link was down is unknown, so each time that it comes up calls for a sync. */
  linkChanged(): void {
    const status = this.#backend.link.status.value;
    this.stopSyncing();
    if (status === "live" && !this.#unused) this.#sync();
    if (status !== "connecting") this.#unused = false;
  }

  receive(event: AgentEvent): void {
    const ahead = event.epoch - this.#epoch || event.seq - this.#seq;
    if (event.type === "snapshot") {
      if (ahead < 0) return;
      this.#snapshots++;
      this.#closedStreams.clear();
      this.#replace({ ...event, ...joinHistory(this.session, event) }, event.epoch, event.seq);
    } else if (event.epoch === this.#epoch && ahead === 1) {
      this.#seq++;
      if (event.type === "streaming_complete") this.#closedStreams.add(event.streamId);
      if (event.type === "streaming_delta" && this.#isClosed(event.streamId)) return;
      const before = this.session;
      this.session = reduceSession(before, event);
      if (this.session !== before) this.#observer.changed(event);
    } else if (ahead > 0 && !this.#syncTimer) {
      this.#sync();
    }
  }

  /** Fetches a snapshot that reflects every command answered so far, which one on the event stream need not. */
  async refresh(): Promise<void> {
    const snapshots = this.#snapshots;
    try {
      this.receive(await this.#backend.insist<AgentEvent>("GET", conversationPath(this.#id)));
    } catch (error) {
      this.#takeAbsence(error as ThroughlineError, snapshots);
    }
  }

  loadOlder(): Promise<void> {
    this.#paging ??= this.#page().finally(() => (this.#paging = undefined));
    return this.#paging;
  }

  stopSyncing(): void {
    clearTimeout(this.#syncTimer);
    this.#syncTimer = undefined;
  }

  /** Asks for a snapshot, and again at growing intervals until one comes. */
  #sync(attempt = 0): void {
    const { http, link } = this.#backend;
    const snapshots = this.#snapshots;
    this.#syncTimer = setTimeout(() => this.#sync(attempt + 1), link.backoff(attempt + PATIENT));
    http.request("POST", conversationPath(this.#id, "/sync"), {}).catch((error: ThroughlineError) => {
      if (this.#takeAbsence(error, snapshots) || isTransient(error) || [0, 401, 429].includes(error.status)) return;
      this.stopSyncing();
      this.#observer.refused(error);
    });
  }

  /** Empties the session if the error says that the conversation does not exist, and it has not been made since. */
  #takeAbsence({ code }: ThroughlineError, snapshotsBefore: number): boolean {
    const absent = code === "unknown_conversation";
    if (absent && snapshotsBefore === this.#snapshots) this.#replace(emptySession, -1, 0);
    return absent;
  }

  #replace(session: Session, epoch: number, seq: number): void {
    this.stopSyncing();
    this.#epoch = epoch;
    this.#seq = seq;
    this.#unused = false;
    this.ready = true;
    this.session = reduceSession(this.session, { ...session, type: "snapshot" });
    this.#observer.changed();
  }

  #isClosed(streamId: string): boolean {
    const { streaming, messages } = this.session;
    return (
      this.#closedStreams.has(streamId) ||
      (streaming?.streamId !== streamId && messages.some(({ id }) => id === streamId))
    );
  }

  async #page(): Promise<void> {
    while (this.session.hasMore) {
      const before = this.session.messages[0]?.id;
      const query = before ? `?before=${encodeURIComponent(before)}` : "";
      const page = await this.#backend.http.request<MessagePage>(
        "GET",
        conversationPath(this.#id, `/messages${query}`),
      );
      const { messages, hasMore } = this.session;
      // If a resync moved the start meanwhile, this page would leave a gap.
      if (!hasMore || messages[0]?.id !== before) continue;
      this.session = { ...this.session, messages: [...page.messages, ...messages], hasMore: page.hasMore };
      return this.#observer.changed();
    }
  }
}
