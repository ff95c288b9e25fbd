// The commands that take more than one request, or show before the server has them.
import { filter } from "rxjs";
import type { Backend } from "../connection/backend.js";
import { conversationPath } from "../connection/http.js";
import { ignorable, type ThroughlineError } from "../error.js";
import type { Accepted, Answer, Decision, Message } from "../wire.generated.js";
import type { Intent, Outgoing } from "./outbox.js";
import type { SharedConversation } from "./shared.js";
import { isUnderway } from "./view.js";

export function post({ backend, id }: SharedConversation, route: string, body: object): Promise<unknown> {
  return backend.request("POST", conversationPath(id, route), body);
}

export function send({ backend, outbox, inOrder }: SharedConversation, body: Outgoing): Promise<void> {
  const { messageId: id, content, meta } = body;
  const isIt = (message?: Message) => message?.id === id && message.content === content;
  let onServer = false;
  let reflect: (runId: string | null) => void;
  const reflected = new Promise<string | null>((resolve) => (reflect = resolve));
  const run = inOrder(async () => {
    // A link that is about to come up would miss the first events.
    await backend.until(backend.connection$.pipe(filter((status) => status !== "connecting")));
    // Events prove delivery as well as an answer does, and a repeat after them could revive a deleted conversation.
    const accepted = backend.insist<Accepted>("POST", "messages", body, () => !onServer);
    return Promise.race([accepted.then(({ runId }) => runId), reflected]);
  });
  const intent: Intent = {
    body,
    run,
    message: {
      id,
      role: "user",
      content,
      createdAt: Date.now(),
      delivery: "sending",
      ...(meta !== undefined && { meta }),
    },
    isReflected({ messages, queued, runId }) {
      const waiting = queued.find(({ message }) => isIt(message));
      onServer = !!waiting || messages.some(isIt);
      if (onServer) reflect(waiting?.runId ?? (isIt(messages.findLast(({ role }) => role === "user")) ? runId : null));
      return onServer;
    },
  };
  outbox.remove(({ message }) => isIt(message));
  return outbox.track(intent, run);
}

/** It names its run, so it is safe to repeat and can never stop a newer one. */
export async function cancelRun({ backend, id }: SharedConversation, runId: string | null): Promise<string | null> {
  if (runId) await backend.insist("POST", conversationPath(id, "/cancel"), { runId });
  return runId;
}

/** Stops the run that the user sees: the current one, or the one that a send or a retry is about to start. */
export function stop(conversation: SharedConversation): Promise<(string | null | undefined)[]> {
  const { session } = conversation.replica;
  const coming = conversation.outbox.intents.find(
    ({ run, stopped, body }) =>
      run && !stopped && (session.status !== "running" || !body || body.whenBusy === "interrupt"),
  );
  if (coming) coming.stopped = true;
  return Promise.all([
    cancelRun(conversation, isUnderway(session) ? session.runId : null),
    // A command that was refused started nothing.
    coming?.run?.then(
      (runId) => cancelRun(conversation, runId),
      () => null,
    ),
  ]);
}

export function retry(conversation: SharedConversation): Promise<void> {
  const { outbox, replica, backend, select, inOrder } = conversation;
  const stopped = ignorable(stop(conversation));
  /** The runs from before the retry, once it has been sent. Its own is the first that is none of them. */
  let earlier: unknown[] | undefined;
  const accepted = inOrder(async () => {
    earlier = [...(await stopped), replica.session.runId];
    await post(conversation, "/retry", {});
  });
  const run = accepted.then(async () => {
    await backend.until(select(() => !outbox.intents.includes(intent)).pipe(filter(Boolean)));
    return replica.session.runId;
  });
  const intent: Intent = { isReflected: ({ runId }) => !!earlier && !earlier.includes(runId), run: ignorable(run) };
  return outbox.track(intent, accepted);
}

/** A decision or an answer is never repeated unasked: by then the person may no longer mean it. */
export function respond(
  conversation: SharedConversation,
  given: { decision: Decision } | { answer: Answer },
): Promise<void> {
  const [route, body] = "decision" in given ? ["/decisions", given.decision] : ["/answers", given.answer];
  const intent: Intent = {
    ...given,
    isReflected: ({ interruptData }) => !interruptData?.some(({ callId }) => callId === body.callId),
  };
  return conversation.outbox.track(intent, post(conversation, route, body));
}

/** Deleting what does not exist has the wanted result. */
export function deleteConversation({ request }: Backend, id: string): Promise<unknown> {
  return request("DELETE", conversationPath(id)).catch((error: ThroughlineError) => {
    if (error.code !== "unknown_conversation") throw error;
  });
}

export function renameConversation({ request }: Backend, id: string, title: string): Promise<unknown> {
  return request("PATCH", conversationPath(id), { title });
}
