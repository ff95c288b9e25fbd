import { Observable, share, takeUntil } from "rxjs";
import type { Backend } from "./connection/backend.js";
import { deleteConversation, renameConversation } from "./conversation/commands.js";
import { ignorable, type ThroughlineError } from "./error.js";
import { unlessEqual } from "./reducer.js";
import { Store, whole } from "./store.js";
import type { ConversationList, ConversationListState } from "./types.js";
import type { AgentEvent, ConversationPage, ConversationSummary } from "./wire.generated.js";

export const emptyList: ConversationListState = { conversations: [], hasMore: false, ready: false, error: null };

type Change = (conversations: ConversationSummary[]) => ConversationSummary[];

export function createConversationList(backend: Backend): ConversationList {
  const store = new Store(emptyList);
  let cursor: string | null = null;
  /** Loads take turns. */
  let tail: Promise<unknown> = Promise.resolve();
  /** The changes heard during a load. Its answer may be older, so they are made again on top of it. */
  let heard: Change[] | undefined;
  let newestIsDue = false;
  let loadingMore: Promise<void> | undefined;

  function change(edit: Change): void {
    heard?.push(edit);
    publish(edit(store.value.conversations));
  }

  function publish(list: ConversationSummary[], fields?: Partial<ConversationListState>): void {
    const before = store.value.conversations;
    const known = new Map(before.map((entry) => [entry.id, entry]));
    const conversations = list
      .map((entry) => (known.get(entry.id) === entry ? entry : unlessEqual(known.get(entry.id), entry)))
      .sort((a, b) => b.updatedAt - a.updatedAt);
    const same =
      conversations.length === before.length && conversations.every((entry, index) => entry === before[index]);
    if (fields || !same) store.set({ ...store.value, ...fields, conversations: same ? before : conversations });
  }

  function fetchPage(after: string | null): Promise<ConversationPage> {
    return backend.insist("GET", after ? `conversations?cursor=${encodeURIComponent(after)}` : "conversations");
  }

  function command(answer: Promise<unknown>): Promise<void> {
    return ignorable(
      answer.then(
        () => void (store.value.error && store.set({ ...store.value, error: null })),
        (error: ThroughlineError) => {
          store.set({ ...store.value, error });
          throw error;
        },
      ),
    );
  }

  /** `gather` gives entries, among which a later one takes the place of an earlier one with its id. */
  function load(gather: (held: ConversationSummary[]) => Promise<ConversationSummary[]>): Promise<void> {
    const loaded = tail.then(async () => {
      const changes: Change[] = [];
      heard = changes;
      const entries = await gather(store.value.conversations).finally(() => (heard = undefined));
      const unique = [...new Map(entries.map((entry) => [entry.id, entry])).values()];
      publish(
        changes.reduce((list, edit) => edit(list), unique),
        { hasMore: !!cursor, ready: true },
      );
    });
    tail = loaded.catch(() => {});
    return command(loaded);
  }

  /** Anything may have changed while the link was down, so as many as were held are fetched again. */
  async function gatherAgain(held: ConversationSummary[]): Promise<ConversationSummary[]> {
    const entries: ConversationSummary[] = [];
    let next: string | null = null;
    do {
      const page = await fetchPage(next);
      entries.push(...page.conversations);
      next = page.cursor;
    } while (next && entries.length < held.length);
    cursor = next;
    return entries;
  }

  async function gatherNewest(held: ConversationSummary[]): Promise<ConversationSummary[]> {
    newestIsDue = false;
    return store.value.ready ? [...held, ...(await fetchPage(null)).conversations] : gatherAgain(held);
  }

  async function gatherMore(held: ConversationSummary[]): Promise<ConversationSummary[]> {
    if (!cursor) return held;
    const page = await fetchPage(cursor);
    cursor = page.cursor;
    return [...held, ...page.conversations];
  }

  function take(event: AgentEvent): void {
    const id = event.conversationId;
    if (event.type === "conversation_deleted") change(without(id));
    else if (event.type === "snapshot") change(patch(id, { status: event.status, title: event.title }));
    else if (event.type === "status_changed") change(patch(id, { status: event.status }));
    else if (event.type === "title_generated") change(patch(id, { title: event.title }));
    else if (event.type === "message_saved") {
      change(patch(id, { updatedAt: event.message.createdAt }));
      // It is new, or has come up from beyond the pages held. Only the server knows its preview.
      if (newestIsDue || store.value.conversations.some((entry) => entry.id === id)) return;
      newestIsDue = true;
      load(gatherNewest);
    }
  }

  const upkeep$ = new Observable<never>(() => {
    const hold = backend.link.hold();
    hold.add(backend.link.events.subscribe(take));
    hold.add(backend.status$.subscribe((status) => status === "live" && load(gatherAgain)));
    return hold;
  }).pipe(share({ resetOnRefCountZero: () => Promise.resolve() }));

  backend.closed$.subscribe(() => store.end());
  return {
    state$: store.select(whole).pipe(takeUntil(upkeep$)),
    getState: () => store.value,
    loadMore: () => (loadingMore ??= ignorable(load(gatherMore).finally(() => (loadingMore = undefined)))),
    rename: (id, title) =>
      command(renameConversation(backend, id, title).then(() => change(patch(id, { title: title.trim() })))),
    delete: (id) => command(deleteConversation(backend, id).then(() => change(without(id)))),
  };
}

function patch(id: string, fields: Partial<ConversationSummary>): Change {
  return (list) => list.map((entry) => (entry.id === id ? { ...entry, ...fields } : entry));
}

function without(id: string): Change {
  return (list) => list.filter((entry) => entry.id !== id);
}
