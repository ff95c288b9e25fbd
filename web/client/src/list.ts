import { Observable, share, using } from "rxjs";
import type { Backend } from "./connection/backend.js";
import { deleteConversation, renameConversation } from "./conversation/commands.js";
import { ignorable, type ThroughlineError } from "./error.js";
import { unlessSame } from "./identity.js";
import { createQueue } from "./queue.js";
import { createStore, whole } from "./store.js";
import type { ConversationList, ConversationListState } from "./types.js";
import type { AgentEvent, ConversationPage, ConversationSummary } from "./wire.generated.js";

export const emptyList: ConversationListState = { conversations: [], hasMore: false, ready: false, error: null };

type Change = (conversations: ConversationSummary[]) => ConversationSummary[];

export function createConversationList(backend: Backend): ConversationList {
  const { getState, select, set, complete } = createStore(emptyList);
  const inOrder = createQueue();
  let cursor: string | null = null;
  /** The changes heard during a load. Its answer may be older, so they are made again on top of it. */
  let heard: Change[] | undefined;
  let reloadIsDue = false;

  const publish = (fields: Partial<ConversationListState>) => set(unlessSame(getState(), { ...getState(), ...fields }));

  function change(edit: Change): void {
    const { conversations } = getState();
    heard?.push(edit);
    publish({ conversations: unlessSame(conversations, edit(conversations)) });
  }

  function command(answer: Promise<unknown>): Promise<void> {
    const refused = (error: ThroughlineError) => {
      publish({ error });
      throw error;
    };
    return ignorable(answer.then(() => publish({ error: null }), refused));
  }

  /** Adds pages to `entries`, from `next` on, until there are as many as the list holds now. */
  async function load(entries: ConversationSummary[], next: string | null): Promise<void> {
    const changes: Change[] = [];
    heard = changes;
    try {
      do {
        const path: string = next ? `conversations?cursor=${encodeURIComponent(next)}` : "conversations";
        const page = await backend.insist<ConversationPage>("GET", path);
        const ids = new Set(page.conversations.map(({ id }) => id));
        entries = [...entries.filter(({ id }) => !ids.has(id)), ...page.conversations];
        next = page.cursor;
      } while (next && entries.length < getState().conversations.length);
    } finally {
      heard = undefined;
    }
    cursor = next;
    publish({ conversations: changes.reduce((list, edit) => edit(list), entries), hasMore: !!next, ready: true });
  }

  function reload(): void {
    if (reloadIsDue) return;
    reloadIsDue = true;
    const begin = () => {
      reloadIsDue = false;
      return load([], null);
    };
    command(inOrder(begin));
  }

  function take(event: AgentEvent): void {
    const id = event.conversationId;
    if (event.type === "conversation_deleted") change(without(id));
    if (event.type === "snapshot" || event.type === "status_changed") change(patch(id, { status: event.status }));
    if (event.type === "snapshot" || event.type === "title_generated") change(patch(id, { title: event.title }));
    if (event.type !== "message_saved") return;
    change(patch(id, { updatedAt: event.message.createdAt }));
    // It is new, or has come up from beyond the pages held. Only the server knows its preview.
    if (!getState().conversations.some((entry) => entry.id === id)) reload();
  }

  const upkeep$ = new Observable<never>(() => {
    const held = backend.hold();
    held.add(backend.events$.subscribe(take));
    // Anything may have changed while the link was down.
    held.add(backend.connection$.subscribe((status) => status === "live" && reload()));
    return held;
  }).pipe(share({ resetOnRefCountZero: () => Promise.resolve() }));

  backend.closed$.subscribe(complete);
  return {
    state$: using(
      () => upkeep$.subscribe(),
      () => select(whole),
    ),
    getState,
    loadMore: () => command(inOrder(async () => cursor && load(getState().conversations, cursor))),
    rename: (id, title) =>
      command(renameConversation(backend, id, title).then(() => change(patch(id, { title: title.trim() })))),
    delete: (id) => command(deleteConversation(backend, id).then(() => change(without(id)))),
  };
}

function patch(id: string, fields: Partial<ConversationSummary>): Change {
  return (list) =>
    list
      .map((entry) => (entry.id === id ? unlessSame(entry, { ...entry, ...fields }) : entry))
      .sort((a, b) => b.updatedAt - a.updatedAt);
}

function without(id: string): Change {
  return (list) => list.filter((entry) => entry.id !== id);
}
