import { memo, type ReactNode } from "react";
import { useConversations } from "../../react/index.js";
import type { ConversationSummary } from "../../wire.generated.js";
import { Button } from "../buttons.js";
import { Failure } from "../failure.js";
import { ConversationRow, type Navigation } from "./conversation-row.js";

export interface ConversationListProps extends Navigation {
  activeId: string | null;
}

const DAY = 86_400_000;
const PERIODS: [daysBack: number, name: string][] = [
  [0, "Today"],
  [1, "Yesterday"],
  [7, "Previous 7 days"],
  [30, "Previous 30 days"],
];

/** The user's conversations with their live status, to open, rename or delete. */
export const ConversationList = memo(function ConversationList(props: ConversationListProps): ReactNode {
  const { activeId, ...navigation } = props;
  const { conversations, ready, hasMore, error, loadMore, rename, delete: remove } = useConversations();
  return (
    <div className="tl-list">
      {Array.from(byPeriod(conversations), ([period, summaries]) => (
        <div key={period}>
          <div className="tl-period">{period}</div>
          <ul aria-label={period}>
            {summaries.map((summary) => (
              <ConversationRow
                key={summary.id}
                summary={summary}
                isActive={summary.id === activeId}
                rename={rename}
                remove={remove}
                {...navigation}
              />
            ))}
          </ul>
        </div>
      ))}
      {ready && conversations.length === 0 && <p className="tl-hint">Your conversations will appear here.</p>}
      <Failure text={error?.message} />
      {hasMore && (
        <Button tone="quiet" onClick={() => loadMore()}>
          Show more
        </Button>
      )}
    </div>
  );
});

function byPeriod(summaries: ConversationSummary[]): Map<string, ConversationSummary[]> {
  const midnight = new Date().setHours(0, 0, 0, 0);
  return Map.groupBy(
    summaries,
    ({ updatedAt }) => PERIODS.find(([days]) => updatedAt >= midnight - days * DAY)?.[1] ?? "Older",
  );
}
