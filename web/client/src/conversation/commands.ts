// The commands that take more than one request, or show before the server has them.
import { filter } from "rxjs";
import type { Backend } from "../connection/backend.js";
import { conversationPath } from "../connection/http.js";
import { ignorable, type ThroughlineError } from "../error.js";
import type { Answer, Decision } from "../wire.generated.js";
import type { Intent } from "./outbox.js";
import type { SharedConversation } from "./shared.js";
import { isUnderway } from "./view.js";

export function post({ backend, id }: SharedConversation, route: string, body: object): Promise<unknown> {
  return backend.http.request("POST", conversationPath(id, route), body);
}

/** It names its run, so it is safe to repeat and can never stop a newer one. */
export async function cancelRun({ backend, id }: SharedConversation, runId: string | null): Promise<string | null> {
  if (runId) await backend.insist("POST", conversationPath(id, "/cancel"), { runId });
  return runId;
}

/** Stops the run that the user sees: the current one, or the one that a send or a retry is about to start. */
export function stop(conversation: SharedConversation): Promise<(string | null)[]> {
  const { session } = conversation.replica;
  const runs = [cancelRun(conversation, isUnderway(session) ? session.runId : null)];
  const coming = conversation.outbox.intents.find(
    ({ run, stopped, body }) =>
      run && !stopped && (session.status !== "running" || !body || body.whenBusy === "interrupt"),
  );
  if (coming?.run) {
    coming.stopped = true;
    // A command that was refused started nothing.
    runs.push(
      coming.run.then(
        (runId) => cancelRun(conversation, runId),
        () => null,
      ),
    );
  }
  return Promise.all(runs);
}

export function retry(conversation: SharedConversation): Promise<void> {
  const { outbox, replica, backend, store } = conversation;
  const stopped = ignorable(stop(conversation));
  /** The runs from before the retry, once it has been sent. Its own is the first that is none of them. */
  let earlier: (string | null)[] | undefined;
  const isReflected = () => !!earlier && !earlier.includes(replica.session.runId);
  const accepted = outbox.inOrder(async () => {
    earlier = [...(await stopped), replica.session.runId];
    await post(conversation, "/retry", {});
  });
  const isOver = () => !outbox.intents.includes(intent);
  const run = accepted.then(async () => {
    await backend.until(store.select(isOver).pipe(filter(Boolean)));
    return replica.session.runId;
  });
  const intent: Intent = { isReflected, run: ignorable(run) };
  return outbox.track(intent, accepted);
}

/** A decision or an answer is never repeated unasked: by then the person may no longer mean it. */
export function respond(
  conversation: SharedConversation,
  given: { decision?: Decision; answer?: Answer },
): Promise<void> {
  const body = given.decision ?? (given.answer as Answer);
  const isReflected: Intent["isReflected"] = ({ interruptData }) =>
    !interruptData?.some(({ callId }) => callId === body.callId);
  return conversation.outbox.track(
    { ...given, isReflected },
    post(conversation, given.decision ? "/decisions" : "/answers", body),
  );
}

/** Deleting what does not exist has the wanted result. */
export async function deleteConversation({ http }: Backend, id: string): Promise<void> {
  await http.request("DELETE", conversationPath(id)).catch((error: ThroughlineError) => {
    if (error.code !== "unknown_conversation") throw error;
  });
}

export function renameConversation({ http }: Backend, id: string, title: string): Promise<void> {
  return http.request("PATCH", conversationPath(id), { title });
}
