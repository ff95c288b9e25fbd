import type { ChatStatus } from "../chat.js";
import type { AgentEvent } from "../wire.generated.js";

export function isRunning(status: ChatStatus): boolean {
  return status === "loading" || status === "streaming";
}

/** Whether an event tells that a run has ended, or waits for a person. */
export function hasRested(event: AgentEvent): boolean {
  return event.type === "status_changed" && event.status !== "running";
}
