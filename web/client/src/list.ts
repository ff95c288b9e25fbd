import type { Backend } from "./connection/backend.js";
import { ignorable, type ThroughlineError } from "./error.js";
import { createHold } from "./hold.js";
import { unlessSame } from "./identity.js";
import { coalesce, createQueue } from "./queue.js";
import { Observable, using } from "./rx.js";
import { createStore } from "./store.js";
import type { Conversation, ConversationList, ConversationListState } from "./types.js";
import type { AgentEvent, ConversationPage, ConversationSummary } from "./wire.generated.js";

export const emptyList: ConversationListState = { conversations: [], hasMore: false, ready: false, error: null };

type Change = (conversations: ConversationSummary[]) => ConversationSummary[];

/** Renames and deletes go through `conversation`, so that neither overtakes a send. */
export const createConversationList = (
  { insist, events$, connection$, hold }: Backend,
  conversation: (id: string) => Conversation,
): ConversationList => {
  const [getState, select, set, complete] = createStore(emptyList);
  const inOrder = createQueue();
  let cursor: string | null = null;
  /** The changes heard during a load. Its answer may be older, so they are made again on top of it. */
  let heard: Change[] | undefined;

  const held = () => getState().conversations;
  const publish = (fields: Partial<ConversationListState>) => set(unlessSame(getState(), { ...getState(), ...fields }));

  /** With no `fields`, the entry is removed. */
  const change = (id: string, fields?: Partial<ConversationSummary>): void => {
    const edit: Change = (list) =>
      list
        .flatMap((entry) => (entry.id !== id ? entry : fields ? unlessSame(entry, { ...entry, ...fields }) : []))
        .sort((a, b) => b.updatedAt - a.updatedAt);
    heard?.push(edit);
    publish({ conversations: unlessSame(held(), edit(held())) });
  };

  const command = (answer: Promise<unknown>, accepted?: () => void): Promise<void> =>
    ignorable(
      answer.then(accepted).then(
        () => publish({ error: null }),
        (error: ThroughlineError) => {
          publish({ error });
          throw error;
        },
      ),
    );

  /** Adds pages to `entries`, from `next` on, until there are as many as the list holds now. */
  const load = async (entries: ConversationSummary[], next: string | null): Promise<void> => {
    heard = [];
    try {
      do {
        const page: ConversationPage = await insist(
          `conversations${next ? `?cursor=${encodeURIComponent(next)}` : ""}`,
        );
        const { conversations } = page;
        entries = [...entries.filter(({ id }) => !conversations.some((entry) => entry.id === id)), ...conversations];
        next = page.cursor;
      } while (next && entries.length < held().length);
      cursor = next;
      publish({ conversations: heard.reduce((list, edit) => edit(list), entries), hasMore: !!next, ready: true });
    } finally {
      heard = undefined;
    }
  };

  const reload = coalesce(inOrder, () => command(load([], null)));

  const take = (event: AgentEvent): void => {
    const { conversationId: id, type } = event;
    if (type === "conversation_deleted") change(id);
    if (type === "snapshot" || type === "status_changed") change(id, { status: event.status });
    if (type === "snapshot" || type === "title_generated") change(id, { title: event.title });
    if (type !== "message_saved") return;
    change(id, { updatedAt: event.message.createdAt });
    // It is new, or has come up from beyond the pages held. Only the server knows its preview.
    if (!held().some((entry) => entry.id === id)) reload();
  };

  const keepCurrent = createHold(
    new Observable((upkeep) => {
      upkeep.add(hold());
      upkeep.add(events$.subscribe(take));
      // Anything may have changed while the link was down.
      upkeep.add(connection$.subscribe({ next: (status) => status === "live" && reload(), complete }));
    }),
  );

  return {
    state$: using(keepCurrent, () => select()),
    getState,
    loadMore: () => command(inOrder(async () => cursor && load(held(), cursor))),
    rename: (id, title) => command(conversation(id).rename(title), () => change(id, { title: title.trim() })),
    delete: (id) => command(conversation(id).delete(), () => change(id)),
  };
};
