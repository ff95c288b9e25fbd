// What the scenarios need from a transport: a tab that a person could use, built on that transport's real client.
import type { Answer, Decision, QuestionKind, Status } from "throughline";

export interface Driver {
  /** Names the transport and its client in the test report. */
  name: string;
  /**
   * Opens a tab with no memory, so opening a conversation again is a reload. Resolves once the tab has loaded what
   * exists and follows any run in progress. The conversation may not exist yet.
   *
   * If the server refuses the token or the origin, this rejects, or else the first `send` does or ends in `view().error`.
   */
  open(options: TabOptions): Promise<Tab>;
  /** Matches what the client reports, as an error's message, when it is refused for each cause. */
  refusals: { expiredToken: RegExp; foreignOrigin: RegExp };
  /** Frees what the driver's tabs shared, after its last scenario. */
  close?(): Promise<void>;
}

export interface TabOptions {
  /** The server, without `/v1`. */
  url: string;
  token: string;
  /** The token's `sub`. */
  user: string;
  conversationId: string;
  /** The page's origin, to be sent as `Origin` with every request and handshake. Absent for the server's own. */
  origin?: string;
}

/**
 * A command resolves once the client has taken it, and never waits for the run: the scenario has yet to play the model.
 * A client may hold decisions and answers back until every prompt has one.
 */
export interface Tab {
  send(text: string): Promise<void>;
  stop(): Promise<void>;
  /** `callId` comes from this tab's view. Scenarios only approve and reject. */
  decide(decision: Decision): Promise<void>;
  /** `callId` comes from this tab's view. Scenarios only give `selected`. */
  answer(answer: Answer): Promise<void>;
  /** What the person sees now, built only from what the client has received. */
  view(): View | Promise<View>;
  /** Goes away as a closed tab does, without stopping the run. May be called twice. */
  close(): void | Promise<void>;
}

export interface View {
  /**
   * The user's and the assistant's messages that have text, with the reply in progress last. Each model call is one
   * message, even where the client keeps a whole run in one.
   */
  messages: { role: "user" | "assistant"; text: string }[];
  /** Every tool call, in order, the `ask_user` ones too. A call is `ended` once it has a result of any kind. */
  calls: { name: string; ended: boolean }[];
  /** A stopped run counts as `idle`, since not every protocol tells the two apart. */
  status: Exclude<Status, "cancelled">;
  /** The message of the run's error or of a refusal, or null. */
  error: string | null;
  approvals: { callId: string; name: string; arguments: unknown }[];
  /** `options` holds each option's value. */
  questions: { callId: string; question: string; kind: QuestionKind; options: string[] }[];
}
