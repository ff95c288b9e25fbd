// A tab on AG-UI's `HttpAgent`, whose verifier checks every stream.
import { HttpAgent, type HttpAgentConfig, type RunAgentParameters } from "@ag-ui/client";
import type { ResumeEntry } from "@ag-ui/core";
import type { Question } from "throughline";
import type { Driver, TabOptions, View } from "./driver.ts";
import { cancel, headersOf } from "./turns.ts";

export function newAgent(tab: TabOptions, config: Partial<HttpAgentConfig> = {}): HttpAgent {
  return new HttpAgent({
    url: `${tab.url}/v1/ag-ui`,
    threadId: tab.conversationId,
    headers: headersOf(tab),
    ...config,
  });
}

/** Runs the agent, and gives the message of the refusal or the error that it ended with, if any. */
export async function runForError(agent: HttpAgent, parameters?: RunAgentParameters): Promise<string | undefined> {
  let error: string | undefined;
  const onRunErrorEvent = ({ event }: { event: { message: string } }): void => {
    error = event.message;
  };
  await agent.runAgent(parameters, { onRunErrorEvent }).catch(({ message }: Error) => (error = message));
  return error;
}

function viewOf({ messages, isRunning, pendingInterrupts }: HttpAgent, error: string | null): View {
  const calls = messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  const ended = new Set(messages.flatMap((message) => (message.role === "tool" ? [message.toolCallId] : [])));
  const pending = (reason: string) => pendingInterrupts.filter((one) => !isRunning && one.reason === reason);
  const resting = pendingInterrupts.length ? "interrupted" : "idle";
  return {
    messages: messages.flatMap(({ role, content }) =>
      content && (role === "user" || role === "assistant") ? [{ role, text: String(content) }] : [],
    ),
    calls: calls.map((call) => ({ name: call.function.name, ended: ended.has(call.id) })),
    status: isRunning ? "running" : error ? "error" : resting,
    error,
    approvals: pending("tool_call").flatMap(({ id, toolCallId, metadata }) =>
      calls
        .filter((call) => call.id === toolCallId)
        .map(({ function: own }) => metadata?.delegated ?? { name: own.name, arguments: JSON.parse(own.arguments) })
        .map((asked) => ({ callId: id, name: asked.name, arguments: asked.arguments })),
    ),
    questions: pending("input_required").map(({ id, metadata }) => {
      const { question, kind, options }: Question = metadata?.data ?? {};
      return { callId: id, question, kind, options: options.map(({ value }) => value) };
    }),
  };
}

export const agUi: Driver = {
  name: "AG-UI (HttpAgent)",
  refusals: { expiredToken: /unauthorized/, foreignOrigin: /forbidden_origin/ },
  async open(tab) {
    const agent = newAgent(tab);
    let error: string | null = null;
    const given: ResumeEntry[] = [];
    agent.subscribe({
      onRunErrorEvent({ event }) {
        error = event.message;
      },
    });

    async function run(resume?: ResumeEntry[]): Promise<void> {
      error = null;
      await agent.runAgent({ resume }).catch((failure: Error) => (error = failure.message));
    }

    /** The protocol takes all responses in one run. */
    async function respond(interruptId: string, payload: unknown): Promise<void> {
      given.push({ interruptId, status: "resolved", payload });
      if (given.length < agent.pendingInterrupts.length) return;
      void run(given.splice(0));
    }

    const isLoaded = new Promise<void>((resolve) => agent.subscribe({ onStateSnapshotEvent: () => resolve() }));
    const loading = run();
    await Promise.race([isLoaded, loading]);
    if (!agent.messages.length) await loading;
    return {
      async send(content) {
        agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
        void run();
      },
      stop: () => cancel(tab),
      decide: ({ callId, decision, reason }) => respond(callId, { approved: decision === "approve", reason }),
      answer: ({ callId, ...payload }) => respond(callId, payload),
      view: () => viewOf(agent, error),
      close: () => agent.detachActiveRun(),
    };
  },
};
