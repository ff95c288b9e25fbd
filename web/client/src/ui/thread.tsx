import { type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import type { UseConversationResult } from "../react/index.js";
import type { Attachment, QueuedMessage } from "../wire.generated.js";
import { addFiles, hasFiles } from "./attachments/uploads.js";
import { useDrop } from "./attachments/use-drop.js";
import { useUploader } from "./attachments/use-uploader.js";
import { Composer } from "./composer/composer.js";
import { restoreDraft } from "./composer/drafts.js";
import { Queue } from "./composer/queue.js";
import { Todos } from "./composer/todos.js";
import { useUnsentRescue } from "./composer/use-unsent-rescue.js";
import { ConnectionBanner } from "./connection-banner.js";
import { Failure } from "./failure.js";
import { Files } from "./files/files.js";
import { hasTouchKeyboard } from "./keys.js";
import { isRunning } from "./runs.js";
import { Transcript } from "./transcript/transcript.js";
import { useCommand } from "./use-command.js";
import { Welcome, type WelcomeOptions } from "./welcome.js";

export interface ThreadOptions extends WelcomeOptions {
  /** The agent that answers. With `agents`, the one that is chosen at first. */
  agent?: string;
  placeholder?: string;
  /** Puts the cursor in the composer, unless that would raise a keyboard on the screen. */
  autoFocus?: boolean;
  /** Whether the user may attach files. The default is true. */
  attachments?: boolean;
  /** Whether to show the tokens that are spent. */
  usage?: boolean;
  /** A line under the composer. */
  footnote?: ReactNode;
}

export interface ThreadProps extends ThreadOptions {
  conversation: UseConversationResult;
  /** Names the draft. The default is the conversation's id. */
  draftKey?: string | undefined;
  /** Called after each message that the user sends. */
  onSend?: () => void;
}

/** One conversation in full: its transcript, to-do list, files, queue and composer. */
export function Thread(props: ThreadProps): ReactNode {
  const { conversation, draftKey = conversation.id, agent, agents = [], autoFocus, onSend } = props;
  const { status, ready, messages, queued, todos, send, cancel, withdraw } = conversation;
  const [chosen, setChosen] = useState(agent);
  const input = useRef<HTMLTextAreaElement>(null);
  const { run, failure } = useCommand();
  useUnsentRescue(conversation, draftKey);
  useEffect(() => {
    if (autoFocus && !hasTouchKeyboard()) input.current?.focus();
  }, [autoFocus]);

  // The server remembers a conversation's agent, so a choice is named only until one message has got there.
  const isNew = ready && messages.every(({ delivery }) => delivery);
  const offered = chosen ?? (agents.includes("default") ? "default" : agents[0]);
  const named = agents.length === 0 ? agent : isNew ? offered : undefined;
  const uploader = useUploader(named, isNew ? undefined : conversation.id);
  const upload = props.attachments === false ? undefined : uploader;
  const drop = useDrop(upload && ((files) => addFiles(draftKey, files, upload)));
  const sendText = useCallback(
    (text: string, attachments?: Attachment[]) => {
      send(text, undefined, { agent: named, attachments });
      onSend?.();
    },
    [send, named, onSend],
  );
  const edit = useCallback(
    (text: string, attachments?: Attachment[]) => {
      restoreDraft(draftKey, text, attachments);
      input.current?.focus();
    },
    [draftKey],
  );
  const sendStarter = (text: string): void => (hasFiles(draftKey) ? edit(text) : sendText(text));
  const stop = useCallback(() => run(cancel), [run, cancel]);
  const takeBack = useCallback(
    ({ runId, message }: QueuedMessage) =>
      run(() => withdraw(runId).then(() => edit(message.content, message.attachments))),
    [run, withdraw, edit],
  );

  const isActive = isRunning(status) || status === "interrupted";
  return (
    <div className="tl-thread" {...drop}>
      <Transcript conversation={conversation} onEdit={edit} upload={upload} usage={props.usage}>
        <Welcome {...props} agent={offered} onAgentChange={setChosen} onSend={sendStarter} />
      </Transcript>
      <div className="tl-dock">
        <ConnectionBanner />
        <Failure text={isActive ? failure : undefined} />
        <div className="tl-tray">
          <Todos todos={todos} />
          <Files conversation={conversation} />
        </div>
        <Queue queued={queued} onWithdraw={takeBack} />
        <Composer
          draftKey={draftKey}
          inputRef={input}
          placeholder={status === "interrupted" ? "Reply above, or type here" : props.placeholder}
          upload={upload}
          onSend={sendText}
          onStop={isActive ? stop : undefined}
        />
        {props.footnote && <div className="tl-footnote">{props.footnote}</div>}
      </div>
    </div>
  );
}
