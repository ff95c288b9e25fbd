import { catchError, defer, fromEvent, merge, of } from "rxjs";
import type { Backend } from "../connection/backend.js";
import { conversationPath } from "../connection/http.js";
import { messageOf, type ThroughlineError } from "../error.js";
import { randomId } from "../ids.js";
import { hasEnded } from "../reducer.js";
import type { BrowserTool, BrowserTools } from "../types.js";
import type { BrowserCall, Session } from "../wire.generated.js";
import { isUnderway } from "./view.js";

/** The model chooses the name, so one such as `constructor` must find nothing. */
export function findTool(tools: BrowserTools | undefined, name: string): BrowserTool | undefined {
  return tools && Object.hasOwn(tools, name) ? tools[name] : undefined;
}

/** Runs one conversation's browser tool calls, each only if this tab wins its claim. */
export class ToolRunner {
  readonly #backend: Backend;
  readonly #id: string;
  /** The calls that this tab has bid for, until they end. */
  readonly #calls = new Map<string, { runId: string | null; abort: AbortController }>();

  constructor(backend: Backend, id: string) {
    this.#backend = backend;
    this.#id = id;
  }

  /** Aborts the calls that have ended, and bids for new ones. Gives the work that it began. */
  update(session: Session, find: (name: string) => BrowserTool | undefined): Promise<void>[] {
    for (const [callId, { runId, abort }] of this.#calls) {
      const ended = session.messages.some(({ toolCalls }) =>
        toolCalls?.some((call) => call.callId === callId && hasEnded(call)),
      );
      if (!ended && runId === session.runId && isUnderway(session)) continue;
      this.#calls.delete(callId);
      abort.abort();
    }
    return session.browserCalls.flatMap((call) => {
      const tool = !this.#calls.has(call.callId) && find(call.name);
      if (!tool) return [];
      const abort = new AbortController();
      this.#calls.set(call.callId, { runId: session.runId, abort });
      // Every failure left is the server's word that the call is another tab's, or over. Its timeout covers the rest.
      return this.#run(call, tool, abort).catch(() => {});
    });
  }

  async #run({ callId, arguments: args }: BrowserCall, tool: BrowserTool, call: AbortController): Promise<void> {
    const backend = this.#backend;
    const conversationId = this.#id;
    const post = (route: string, fields: object) =>
      backend.insist(
        "POST",
        conversationPath(conversationId, route),
        { callId, ...fields },
        () => !call.signal.aborted,
      );

    await post("/claims", { claimant: randomId() });
    if (call.signal.aborted) return;
    // The tool has a signal of its own, so that it is not aborted by the end that its result brings about.
    const execution = new AbortController();
    const ending = merge(fromEvent(call.signal, "abort"), backend.closed$).subscribe(() => execution.abort());
    const { signal } = execution;
    const outcome$ = defer(async () => ({
      result: (await tool(structuredClone(args), { signal, callId, conversationId })) ?? null,
    })).pipe(catchError((error) => of({ error: messageOf(error) })));
    // A tool that ignores its signal is not waited for.
    const outcome = await backend.until(fromEvent(signal, "abort"), outcome$);
    ending.unsubscribe();
    if (signal.aborted) return;
    await post("/tool-results", outcome as object).catch((refusal: ThroughlineError) => {
      if (!["malformed", "too_large", "invalid_value"].includes(refusal.code)) return;
      return post("/tool-results", { error: `The tool ran, but its result was refused: ${refusal.message}` });
    });
  }
}
