import { defer, fromEvent, type Subscription } from "rxjs";
import type { Backend } from "../connection/backend.js";
import { conversationPath } from "../connection/http.js";
import { messageOf, type ThroughlineError } from "../error.js";
import { randomId } from "../ids.js";
import { hasEnded } from "../reducer.js";
import type { BrowserTool, BrowserTools } from "../types.js";
import type { BrowserCall, Session } from "../wire.generated.js";
import { isUnderway } from "./view.js";

export interface ToolOwner {
  tools?: BrowserTools;
}

/** The model chooses the name, so one such as `constructor` must find nothing. */
export function findTool(owners: ToolOwner[], name: string): BrowserTool | undefined {
  return owners.find(({ tools }) => tools && Object.hasOwn(tools, name))?.tools?.[name];
}

/** Aborts the calls that have ended, and bids for each new one that an owner has a tool for. */
export type ToolRunner = (session: Session, owners: ToolOwner[]) => void;

/** Runs one conversation's browser tool calls, each only if this tab wins its claim. `hold` keeps it in step meanwhile. */
export function createToolRunner(
  { insist, until }: Backend,
  conversationId: string,
  hold: () => Subscription,
): ToolRunner {
  /** The calls that this tab has bid for, until they end. */
  const calls = new Map<string, { runId: string | null; ended: AbortController }>();

  async function run(
    { callId, arguments: args }: BrowserCall,
    tool: BrowserTool,
    ended: AbortSignal,
  ): Promise<unknown> {
    const post = (route: string, fields: object) =>
      insist("POST", conversationPath(conversationId, route), { callId, ...fields }, () => !ended.aborted);

    await post("/claims", { claimant: randomId() });
    if (ended.aborted) return;
    // The tool has a signal of its own, so that it is not aborted by the end that its result brings about.
    const abort = new AbortController();
    let outcome: object | undefined;
    const execute = async () => {
      try {
        outcome = {
          result: (await tool(structuredClone(args), { signal: abort.signal, callId, conversationId })) ?? null,
        };
      } catch (error) {
        outcome = { error: messageOf(error) };
      }
    };
    await until(fromEvent(ended, "abort"), defer(execute));
    if (!outcome) return abort.abort();
    return post("/tool-results", outcome).catch(
      ({ code, message }: ThroughlineError) =>
        ["malformed", "too_large", "invalid_value"].includes(code) &&
        post("/tool-results", { error: `The tool ran, but its result was refused: ${message}` }),
    );
  }

  return (session, owners) => {
    for (const [callId, { runId, ended }] of calls) {
      const isOver = session.messages.some(({ toolCalls }) =>
        toolCalls?.some((call) => call.callId === callId && hasEnded(call)),
      );
      if (!isOver && runId === session.runId && isUnderway(session)) continue;
      calls.delete(callId);
      ended.abort();
    }
    for (const call of session.browserCalls) {
      const tool = findTool(owners, call.name);
      if (!tool || calls.has(call.callId)) continue;
      const ended = new AbortController();
      calls.set(call.callId, { runId: session.runId, ended });
      const held = hold();
      const release = () => held.unsubscribe();
      // A failure means that the call is another tab's, or over, or will be when its time is up.
      run(call, tool, ended.signal).then(release, release);
    }
  };
}
