import { type ReactNode, useCallback, useEffect, useMemo } from "react";
import type { UseConversationResult } from "../../react/index.js";
import type { ConversationMessage } from "../../types.js";
import { Button, IconButton } from "../buttons.js";
import { Failure } from "../failure.js";
import { Icon } from "../icon.js";
import { useCommand } from "../use-command.js";
import { Announcer } from "./announcer.js";
import { type OpenPrompts, Reply } from "./reply.js";
import { useFollow } from "./use-follow.js";
import { UserMessage } from "./user-message.js";

export interface TranscriptProps {
  conversation: UseConversationResult;
  /** Gets the text of a failed message that the user wants to change. */
  onEdit(text: string): void;
  /** Shown while there are no messages. */
  children?: ReactNode;
}

/** The messages, in a scroller that follows the reply until the user scrolls up. */
export function Transcript({ conversation, onEdit, children }: TranscriptProps): ReactNode {
  const { messages, status, ready, hasMore, loadOlder } = conversation;
  const paging = useCommand();
  const showOlder = (): unknown => hasMore && !paging.isBusy && paging.run(loadOlder);
  const { viewport, content, isAway, follow } = useFollow(messages[0]?.id, paging.failure ? undefined : showOlder);

  const last = messages.at(-1);
  const justSent = last?.delivery === "sending" ? last.id : undefined;
  useEffect(() => {
    if (justSent) follow();
  }, [justSent, follow]);

  return (
    <div className="tl-transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div ref={viewport} className="tl-scroller" role="log" aria-live="off" aria-label="Messages" tabIndex={0}>
        <div ref={content} className="tl-column" data-empty={!last || undefined}>
          {hasMore && (
            <div className="tl-older">
              <Button tone="quiet" onClick={showOlder}>
                <Icon name={paging.isBusy ? "spinner" : "up"} />
                Show older messages
              </Button>
              <Failure text={paging.failure} />
            </div>
          )}
          {!last && (ready ? children : <div className="tl-skeleton" role="img" aria-label="Loading" />)}
          <Messages conversation={conversation} onEdit={onEdit} />
          {status === "loading" && <div className="tl-waiting" role="img" aria-label="Waiting for the reply" />}
        </div>
      </div>
      {isAway && (
        <div className="tl-to-end">
          <IconButton icon="down" label="Go to the latest message" onClick={follow} />
        </div>
      )}
      <Announcer conversation={conversation} />
    </div>
  );
}

function Messages({ conversation, onEdit }: TranscriptProps): ReactNode {
  const { messages, status, error, decide, answer, resend, discard, retryLast } = conversation;
  const { pendingTools, pendingQuestion, remainingQuestions, interruptData, decisions } = conversation;
  const prompts = useMemo<OpenPrompts>(
    () => ({ pendingTools, pendingQuestion, remainingQuestions, interruptData, decisions }),
    [pendingTools, pendingQuestion, remainingQuestions, interruptData, decisions],
  );
  const { run, failure } = useCommand();
  const retry = useCallback(() => run(retryLast), [run, retryLast]);
  const edit = useCallback(
    ({ id, content }: ConversationMessage) => {
      onEdit(content);
      discard(id);
    },
    [onEdit, discard],
  );

  const last = messages.at(-1);
  const latestReply = messages.findLast(({ role }) => role === "assistant");
  const canRetry = status === "idle" || status === "cancelled";
  // A refused message shows its own cause.
  const runFailure = status === "error" && last?.delivery !== "failed" ? error?.message : undefined;
  const wasStoppedSilently = status === "cancelled" && last && last.role !== "assistant" && !last.delivery;

  return (
    <>
      {messages.map((message, index) => {
        if (message.role === "user") {
          return <UserMessage key={message.id} message={message} resend={resend} onEdit={edit} />;
        }
        if (message.role !== "assistant") return null;
        return (
          <Reply
            key={message.id}
            message={message}
            results={resultsAfter(messages, index)}
            prompts={message === latestReply && message.toolCalls?.length ? prompts : undefined}
            onRetry={message === last && canRetry ? retry : undefined}
            decide={decide}
            answer={answer}
          />
        );
      })}
      {wasStoppedSilently && (
        <div className="tl-actions">
          <span className="tl-ending">
            <Icon name="ban" />
            Stopped
          </span>
          <IconButton icon="retry" label="Retry" onClick={retry} />
        </div>
      )}
      <Failure text={runFailure ?? (canRetry ? failure : undefined)}>
        <Button onClick={retry}>
          <Icon name="retry" />
          Retry
        </Button>
      </Failure>
    </>
  );
}

function resultsAfter(messages: ConversationMessage[], index: number): ConversationMessage[] {
  let end = index + 1;
  while (messages[end]?.role === "tool") end++;
  return messages.slice(index + 1, end);
}
