import { type ComponentType, createContext, type ReactNode } from "react";
import type { ConversationActions } from "../../types.js";
import type { Decision, Interrupt, PendingQuestion, PendingTool, ToolCall } from "../../wire.generated.js";

/** A call, and all that the conversation knows about it. */
export interface CallState {
  call: ToolCall;
  /** What the model was told, once the call has ended. */
  result?: string | undefined;
  /** Set while the call waits for a decision. */
  approval?: PendingTool | undefined;
  /** Set while the call waits for the answer to a question. */
  question?: PendingQuestion | undefined;
  /** Set while the call waits for a person in any way. */
  interrupt?: Interrupt | undefined;
  /** The decision that was made, until the run moves on to its next reply. */
  decision?: Decision | undefined;
  /** Whether the run waits for a person, so that no call of this reply can start. */
  isHeld?: boolean | undefined;
  /** The calls of this call's sub-agent that wait for a person, or have had their response. */
  delegated?: CallState[] | undefined;
}

export interface ToolCallProps extends CallState, Pick<ConversationActions, "decide" | "answer"> {}

export interface ToolRendererProps extends ToolCallProps {
  /** The standard card, for the states that the renderer does not draw itself. */
  children: ReactNode;
}

export type ToolRenderers = Record<string, ComponentType<ToolRendererProps>>;

export const ToolRenderersContext = createContext<ToolRenderers | undefined>(undefined);
