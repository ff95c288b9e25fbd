// @generated from the Rust types in crates/core by `UPDATE_GENERATED=1 cargo test`. Do not edit.

/**
 * Proof that a message is on disk.
 */
export type Accepted = {
/**
 * The conversation.
 */
conversationId: ConversationId,
/**
 * The message.
 */
messageId: MessageId,
/**
 * The run that answers it.
 */
runId: RunId,
/**
 * Always `accepted`.
 */
status: SendStatus, };

/**
 * An event with its place in its conversation.
 */
export type AgentEvent = {
/**
 * Where it happened.
 */
conversationId: ConversationId,
/**
 * Grows each time the conversation is loaded, and never goes back.
 */
epoch: number,
/**
 * Counts from 1 within the epoch. A snapshot repeats the number of the last event that it reflects.
 */
seq: number, } & ({ "type": "snapshot" } & Session | { "type": "status_changed" } & RunState | { "type": "queue_changed",
/**
 * All that wait their turn, in order.
 */
queued: Array<QueuedMessage>, } | { "type": "streaming_delta" } & Delta | { "type": "streaming_complete",
/**
 * The stream.
 */
streamId: MessageId,
/**
 * False if it was cut short.
 */
completed: boolean,
/**
 * Whether a `message_saved` follows to replace it. If not, its text is void.
 */
saved: boolean, } | { "type": "message_saved",
/**
 * The message.
 */
message: Message,
/**
 * The stream that it replaces.
 */
streamId?: MessageId, } | { "type": "message_updated",
/**
 * The message as it is now.
 */
message: Message, } | { "type": "message_removed",
/**
 * The message.
 */
messageId: MessageId, } | { "type": "conversation_deleted" } | { "type": "tool_identified",
/**
 * The call.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * What to show a person.
 */
displayText: string,
/**
 * Empty until they are whole.
 */
arguments: { [key in string]: JsonValue }, } | { "type": "tool_execution_update" } & ToolUpdate | { "type": "todos",
/**
 * The whole list.
 */
todos: Array<Todo>, } | { "type": "title_generated",
/**
 * The title.
 */
title: string, } | { "type": "usage" } & Usage | { "type": "custom",
/**
 * The middleware that sent it.
 */
middleware: string,
/**
 * What it sent.
 */
data: JsonValue, });

/**
 * A person's answer to a question or to a custom interrupt.
 */
export type Answer = {
/**
 * The call that asked.
 */
callId: CallId,
/**
 * The values of the chosen options.
 */
selected?: Array<string>,
/**
 * The person's own words.
 */
text?: string,
/**
 * True if the person declines to answer.
 */
skip?: boolean,
/**
 * For a custom interrupt: what the tool is resumed with.
 */
data?: JsonValue, };

/**
 * A file that a user has uploaded.
 */
export type Attachment = {
/**
 * The same for each upload of these bytes under this name by this user.
 */
id: AttachmentId,
/**
 * The file's name, without any folder.
 */
name: string,
/**
 * What its bytes show it to be.
 */
mediaType: MediaType,
/**
 * Its size in bytes.
 */
size: number, };

/**
 * An uploaded file, among those of one user.
 */
export type AttachmentId = string;

/**
 * A call for one tab to claim and run.
 */
export type BrowserCall = {
/**
 * The call.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * What the tool gets.
 */
arguments: { [key in string]: JsonValue }, };

/**
 * What a browser tool gave: one of `result` and `error`.
 */
export type BrowserResult = {
/**
 * The call.
 */
callId: CallId,
/**
 * The result. The model gets a string as it is, and anything else as JSON.
 */
result?: JsonValue,
/**
 * Why it failed.
 */
error?: JsonValue,
/**
 * What to show a person from now on.
 */
displayText?: string, };

/**
 * What is new in a call that the model is writing.
 */
export type CallDelta = {
/**
 * The call.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * A piece of the arguments' JSON text.
 */
arguments: string, };

/**
 * A tool call. The server makes it, because providers repeat theirs or leave them out.
 */
export type CallId = string;

/**
 * How far a tool call has got.
 */
export type CallStatus = "identified" | "executing" | "interrupted" | "completed" | "failed" | "rejected" | "cancelled";

/**
 * Stop.
 */
export type Cancel = {
/**
 * The run to stop or withdraw. The default is the current one.
 */
runId?: RunId, };

/**
 * A tab's bid to be the one that runs a browser tool call.
 */
export type Claim = {
/**
 * The call.
 */
callId: CallId,
/**
 * A random name for the bidder, which makes the claim safe to repeat.
 */
claimant?: string, };

/**
 * All that a user can see of a conversation, on every branch.
 */
export type ConversationExport = {
/**
 * The conversation.
 */
id: ConversationId,
/**
 * Its title, if it has one.
 */
title: string | null,
/**
 * What it is doing.
 */
status: Status,
/**
 * What it has cost.
 */
usage: Usage,
/**
 * The to-do list of the current branch.
 */
todos: Array<Todo>,
/**
 * The messages of all branches, oldest first.
 */
messages: Array<ExportedMessage>,
/**
 * Messages that wait their turn.
 */
queued: Array<QueuedMessage>,
/**
 * Its own files, and then those that its user's conversations share.
 */
files: Array<ExportedFile>, };

/**
 * A conversation, among those of one user.
 */
export type ConversationId = string;

/**
 * A page of a user's conversations, newest first.
 */
export type ConversationPage = {
/**
 * The page.
 */
conversations: Array<ConversationSummary>,
/**
 * Fetches the next page. Null on the last.
 */
cursor: string | null, };

/**
 * A conversation's line in the list.
 */
export type ConversationSummary = {
/**
 * The conversation.
 */
id: ConversationId,
/**
 * Its title, if it has one.
 */
title: string | null,
/**
 * The first 80 characters of the first message that it was sent, with each stretch of white space as one space.
 */
preview: string,
/**
 * What it is doing.
 */
status: Status,
/**
 * When its newest message was made, in epoch milliseconds.
 */
updatedAt: number, };

/**
 * One user's tokens on one day.
 */
export type DayUsage = {
/**
 * The day in UTC, as `YYYY-MM-DD`.
 */
date: string,
/**
 * Tokens read, as the providers reported them.
 */
inputTokens: number,
/**
 * Tokens written, as the providers reported them.
 */
outputTokens: number,
/**
 * An estimate for the calls that were cut short before their provider had reported them.
 */
estimatedTokens: number, };

/**
 * A person's decision on one call.
 */
export type Decision = {
/**
 * The call.
 */
callId: CallId,
/**
 * What was decided.
 */
decision: DecisionKind,
/**
 * With `edit`: the arguments to run it with.
 */
arguments?: JsonValue,
/**
 * With `reject`: why, for the model.
 */
reason?: string, };

/**
 * What a person can decide about a call.
 */
export type DecisionKind = "approve" | "edit" | "reject";

/**
 * What is new in a reply: one of `text`, `reasoning` and `toolCall`.
 */
export type Delta = {
/**
 * The stream, whose id the saved message will have.
 */
streamId: MessageId,
/**
 * More text.
 */
text?: string,
/**
 * More reasoning.
 */
reasoning?: string,
/**
 * More of a call.
 */
toolCall?: CallDelta, };

/**
 * Something that happened in a conversation.
 */
export type Event = { "type": "snapshot" } & Session | { "type": "status_changed" } & RunState | { "type": "queue_changed",
/**
 * All that wait their turn, in order.
 */
queued: Array<QueuedMessage>, } | { "type": "streaming_delta" } & Delta | { "type": "streaming_complete",
/**
 * The stream.
 */
streamId: MessageId,
/**
 * False if it was cut short.
 */
completed: boolean,
/**
 * Whether a `message_saved` follows to replace it. If not, its text is void.
 */
saved: boolean, } | { "type": "message_saved",
/**
 * The message.
 */
message: Message,
/**
 * The stream that it replaces.
 */
streamId?: MessageId, } | { "type": "message_updated",
/**
 * The message as it is now.
 */
message: Message, } | { "type": "message_removed",
/**
 * The message.
 */
messageId: MessageId, } | { "type": "conversation_deleted" } | { "type": "tool_identified",
/**
 * The call.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * What to show a person.
 */
displayText: string,
/**
 * Empty until they are whole.
 */
arguments: { [key in string]: JsonValue }, } | { "type": "tool_execution_update" } & ToolUpdate | { "type": "todos",
/**
 * The whole list.
 */
todos: Array<Todo>, } | { "type": "title_generated",
/**
 * The title.
 */
title: string, } | { "type": "usage" } & Usage | { "type": "custom",
/**
 * The middleware that sent it.
 */
middleware: string,
/**
 * What it sent.
 */
data: JsonValue, };

/**
 * A file with its text.
 */
export type ExportedFile = {
/**
 * Its text.
 */
content: string,
/**
 * Its path, with `/` between folders and none at the start.
 */
path: string,
/**
 * Its size in bytes.
 */
size: number,
/**
 * When it was last written, in epoch milliseconds.
 */
updatedAt: number,
/**
 * Whether the user's conversations share it.
 */
shared: boolean, };

/**
 * A message with its place among the branches. It has no `versions`: those are the messages with the same parent.
 */
export type ExportedMessage = {
/**
 * The message before it on its branch, or null if it is a first one.
 */
parentId: MessageId | null,
/**
 * Whether it is on the current branch.
 */
current: boolean,
/**
 * Unique among the user's messages.
 */
id: MessageId,
/**
 * Who it is from.
 */
role: Role,
/**
 * Its text.
 */
content: string,
/**
 * Epoch milliseconds. Within a conversation it never goes back, though the transcript's order is what counts.
 */
createdAt: number,
/**
 * The client's own data, which the model never sees.
 */
meta?: JsonValue,
/**
 * An assistant's visible reasoning.
 */
reasoning?: string,
/**
 * The calls that an assistant made.
 */
toolCalls?: Array<ToolCall>,
/**
 * Why an assistant's reply ended.
 */
finish?: Finish,
/**
 * What an assistant's reply cost, if the provider said.
 */
usage?: Usage,
/**
 * The call that a tool message is the result of.
 */
callId?: CallId,
/**
 * The files that a user attached.
 */
attachments?: Array<Attachment>,
/**
 * Where an edit or a retry has made several messages for this place: all their ids, oldest first.
 */
versions?: Array<MessageId>, };

/**
 * A file.
 */
export type FileContent = {
/**
 * Its path.
 */
path: string,
/**
 * Its text.
 */
content: string, };

/**
 * A file's line in a list.
 */
export type FileEntry = {
/**
 * Its path, with `/` between folders and none at the start.
 */
path: string,
/**
 * Its size in bytes.
 */
size: number,
/**
 * When it was last written, in epoch milliseconds.
 */
updatedAt: number,
/**
 * Whether the user's conversations share it.
 */
shared: boolean, };

/**
 * The files that a conversation's agent can have made.
 */
export type FileList = {
/**
 * The conversation's own, and then those that its user's conversations share.
 */
files: Array<FileEntry>, };

/**
 * Why a reply ended.
 */
export type Finish = "stop" | "tool_calls" | "length" | "content_filter" | "cancelled" | "error";

/**
 * A wait for a person, in a form that needs no knowledge of its kind.
 */
export type Interrupt = {
/**
 * The call that waits.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * What a person is shown of the call.
 */
displayText: string,
/**
 * `approval`, `question` or `custom`.
 */
kind: string,
/**
 * The allowed decisions, the question, or the tool's own payload.
 */
data: JsonValue,
/**
 * If a sub-agent made the call: the call in this conversation that it works for.
 */
parentCallId?: CallId,
/**
 * That sub-agent's name.
 */
agent?: string, };

/**
 * Who the token says the caller is, and what they can talk to.
 */
export type Me = {
/**
 * The user.
 */
userId: UserId,
/**
 * The agents that a message may name.
 */
agents: Array<string>,
/**
 * True if no model is connected, and a script gives the replies.
 */
tour: boolean, };

/**
 * The types of file that can be attached.
 */
export type MediaType = "image/png" | "image/jpeg" | "image/gif" | "image/webp" | "application/pdf" | "text/plain";

/**
 * One entry of a conversation's transcript.
 */
export type Message = {
/**
 * Unique among the user's messages.
 */
id: MessageId,
/**
 * Who it is from.
 */
role: Role,
/**
 * Its text.
 */
content: string,
/**
 * Epoch milliseconds. Within a conversation it never goes back, though the transcript's order is what counts.
 */
createdAt: number,
/**
 * The client's own data, which the model never sees.
 */
meta?: JsonValue,
/**
 * An assistant's visible reasoning.
 */
reasoning?: string,
/**
 * The calls that an assistant made.
 */
toolCalls?: Array<ToolCall>,
/**
 * Why an assistant's reply ended.
 */
finish?: Finish,
/**
 * What an assistant's reply cost, if the provider said.
 */
usage?: Usage,
/**
 * The call that a tool message is the result of.
 */
callId?: CallId,
/**
 * The files that a user attached.
 */
attachments?: Array<Attachment>,
/**
 * Where an edit or a retry has made several messages for this place: all their ids, oldest first.
 */
versions?: Array<MessageId>, };

/**
 * A message, among those of one user. A reply's id is also the id of the stream that carried it.
 */
export type MessageId = string;

/**
 * A page of a conversation's messages, oldest first.
 */
export type MessagePage = {
/**
 * The page.
 */
messages: Array<Message>,
/**
 * Whether there are older ones.
 */
hasMore: boolean, };

/**
 * A message for one of the agent's middleware. It starts no run.
 */
export type Notify = {
/**
 * The middleware's name.
 */
middleware: string,
/**
 * What it gets, as untrusted data.
 */
message: JsonValue, };

/**
 * A question that waits for its answer.
 */
export type PendingQuestion = {
/**
 * The call that asks.
 */
callId: CallId,
/**
 * What is asked.
 */
question: string,
/**
 * How it is answered.
 */
kind: QuestionKind,
/**
 * What there is to choose from: nothing for `freeform`.
 */
options: Array<QuestionOption>,
/**
 * Whether text is accepted in place of an option.
 */
allowOther: boolean, };

/**
 * A call that waits for a decision.
 */
export type PendingTool = {
/**
 * The call.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * What the tool would get.
 */
arguments: { [key in string]: JsonValue },
/**
 * What the person may decide.
 */
allowedDecisions: Array<DecisionKind>, };

/**
 * A refusal as it is sent: an RFC 9457 problem.
 */
export type Problem = {
/**
 * The HTTP status.
 */
status: number,
/**
 * The status in words.
 */
title: string,
/**
 * What a program switches on.
 */
code: RefusalCode,
/**
 * The cause, for a person.
 */
detail: string,
/**
 * After how many seconds a repeat can succeed, as in the `Retry-After` header.
 */
retryAfter?: number, };

/**
 * Everything that the calls of the latest reply wait for, and what has been given so far.
 */
export type Prompts = {
/**
 * Calls that wait for a decision.
 */
pendingTools: Array<PendingTool>,
/**
 * The first question that waits for an answer.
 */
pendingQuestion: PendingQuestion | null,
/**
 * The other questions. They can be answered in any order.
 */
remainingQuestions: Array<PendingQuestion>,
/**
 * Decisions made on this reply's calls.
 */
decisions: Array<Decision>,
/**
 * Answers given to this reply's questions and custom interrupts.
 */
answers: Array<Answer>,
/**
 * Every wait for a person, of any kind, or null if there is none.
 */
interruptData: Array<Interrupt> | null,
/**
 * Browser tool calls that no tab has claimed.
 */
browserCalls: Array<BrowserCall>, };

/**
 * A question for a person.
 */
export type Question = {
/**
 * What is asked.
 */
question: string,
/**
 * How it is answered.
 */
kind: QuestionKind,
/**
 * What there is to choose from: nothing for `freeform`.
 */
options: Array<QuestionOption>,
/**
 * Whether text is accepted in place of an option.
 */
allowOther: boolean, };

/**
 * How a question is answered.
 */
export type QuestionKind = "single_select" | "multi_select" | "freeform";

/**
 * One of a question's options.
 */
export type QuestionOption = {
/**
 * What the model gets.
 */
value: string,
/**
 * What the person sees.
 */
label: string, };

/**
 * A message that waits for the runs before it.
 */
export type QueuedMessage = {
/**
 * The run that will answer it. Cancelling that run withdraws the message.
 */
runId: RunId,
/**
 * The message.
 */
message: Message, };

/**
 * The stable name of a refusal's cause.
 */
export type RefusalCode = "malformed" | "unauthorized" | "forbidden_origin" | "forbidden" | "not_found" | "unknown_conversation" | "unknown_message" | "unknown_call" | "unknown_file" | "unknown_attachment" | "method_not_allowed" | "request_timeout" | "busy" | "message_id_reused" | "already_decided" | "wrong_state" | "too_large" | "invalid_value" | "unsupported_attachment" | "rate_limited" | "budget_exceeded" | "limit_reached" | "unavailable" | "outcome_unknown";

/**
 * A new title.
 */
export type Rename = {
/**
 * One line of at most 256 characters.
 */
title: string, };

/**
 * Another try at a reply, which is kept as a version.
 */
export type Retry = {
/**
 * The reply to write again. The default is the last message, if that is a reply without tool calls.
 */
messageId?: MessageId, };

/**
 * Who a message is from.
 */
export type Role = "system" | "user" | "assistant" | "tool";

/**
 * Why a run failed.
 */
export type RunError = {
/**
 * What a program switches on.
 */
code: string,
/**
 * The cause, for a person.
 */
message: string, };

/**
 * The work done for one send or retry.
 */
export type RunId = string;

/**
 * How the current run stands, or how the last one ended.
 */
export type RunState = {
/**
 * The conversation's status.
 */
status: Status,
/**
 * The run, or null before the first.
 */
runId: RunId | null,
/**
 * Why the run failed, if the status is `error`.
 */
error: RunError | null,
/**
 * Calls that wait for a decision.
 */
pendingTools: Array<PendingTool>,
/**
 * The first question that waits for an answer.
 */
pendingQuestion: PendingQuestion | null,
/**
 * The other questions. They can be answered in any order.
 */
remainingQuestions: Array<PendingQuestion>,
/**
 * Decisions made on this reply's calls.
 */
decisions: Array<Decision>,
/**
 * Answers given to this reply's questions and custom interrupts.
 */
answers: Array<Answer>,
/**
 * Every wait for a person, of any kind, or null if there is none.
 */
interruptData: Array<Interrupt> | null,
/**
 * Browser tool calls that no tab has claimed.
 */
browserCalls: Array<BrowserCall>, };

/**
 * A step to another branch. It starts no run.
 */
export type SelectVersion = {
/**
 * One of the `versions` of a message in the transcript.
 */
messageId: MessageId, };

/**
 * A user's message, to be answered.
 */
export type SendMessage = {
/**
 * The text, which must not be blank unless there are attachments.
 */
content: string,
/**
 * The conversation, which the first message creates. The server names a new one if this is absent.
 */
conversationId?: ConversationId,
/**
 * Makes the send safe to repeat.
 */
messageId?: MessageId,
/**
 * A public agent. The default is the conversation's last agent, or `default`.
 */
agent?: string,
/**
 * The client's own data, kept on the message and never shown to the model.
 */
meta?: JsonValue,
/**
 * What the user is looking at. Middleware and the model get it as untrusted data.
 */
context?: JsonValue,
/**
 * What to do if a run is in progress.
 */
whenBusy?: WhenBusy,
/**
 * Files that the user has uploaded.
 */
attachments?: Array<AttachmentId>,
/**
 * An earlier message of the user's. The conversation goes on from there, and the old branch is kept.
 */
replaces?: MessageId, };

/**
 * What became of a send that was not refused.
 */
export type SendStatus = "accepted";

/**
 * Everything that a client needs to draw a conversation.
 */
export type Session = {
/**
 * True while the run waits for the model's first word.
 */
loading: boolean,
/**
 * The title, if there is one.
 */
title: string | null,
/**
 * The newest messages, oldest first.
 */
messages: Array<Message>,
/**
 * Whether there are older messages.
 */
hasMore: boolean,
/**
 * Messages that wait their turn.
 */
queued: Array<QueuedMessage>,
/**
 * The reply so far.
 */
streaming: Streaming | null,
/**
 * The agent's to-do list.
 */
todos: Array<Todo>,
/**
 * What the whole conversation has cost.
 */
usage: Usage,
/**
 * The conversation's status.
 */
status: Status,
/**
 * The run, or null before the first.
 */
runId: RunId | null,
/**
 * Why the run failed, if the status is `error`.
 */
error: RunError | null,
/**
 * Calls that wait for a decision.
 */
pendingTools: Array<PendingTool>,
/**
 * The first question that waits for an answer.
 */
pendingQuestion: PendingQuestion | null,
/**
 * The other questions. They can be answered in any order.
 */
remainingQuestions: Array<PendingQuestion>,
/**
 * Decisions made on this reply's calls.
 */
decisions: Array<Decision>,
/**
 * Answers given to this reply's questions and custom interrupts.
 */
answers: Array<Answer>,
/**
 * Every wait for a person, of any kind, or null if there is none.
 */
interruptData: Array<Interrupt> | null,
/**
 * Browser tool calls that no tab has claimed.
 */
browserCalls: Array<BrowserCall>, };

/**
 * What a conversation is doing.
 */
export type Status = "idle" | "running" | "interrupted" | "cancelled" | "error";

/**
 * A reply that is not saved yet.
 */
export type Streaming = {
/**
 * The stream, whose id the saved message will have.
 */
streamId: MessageId,
/**
 * The text so far.
 */
content: string,
/**
 * The reasoning so far.
 */
reasoning: string,
/**
 * The calls so far.
 */
toolCalls: Array<ToolCall>, };

/**
 * An item of the agent's to-do list.
 */
export type Todo = {
/**
 * Unique in the list.
 */
id: string,
/**
 * What is to be done.
 */
content: string,
/**
 * How far it has got.
 */
status: TodoStatus, };

/**
 * How far a to-do has got.
 */
export type TodoStatus = "pending" | "in_progress" | "completed" | "cancelled";

/**
 * A call that the model made, and how far it has got.
 */
export type ToolCall = {
/**
 * The server's id for it.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * What the tool gets. Empty while the model is still writing them, or if what it wrote is no JSON object.
 */
arguments: { [key in string]: JsonValue },
/**
 * What to show a person: the tool's name, unless the tool has something better.
 */
displayText: string,
/**
 * How far it has got.
 */
status: CallStatus,
/**
 * What the model wrote, where a person has edited the arguments.
 */
originalArguments?: { [key in string]: JsonValue },
/**
 * The arguments' JSON text so far, while the reply streams.
 */
argumentsText?: string,
/**
 * What the tool last reported, while it executes.
 */
progress?: JsonValue, };

/**
 * What an executing tool has to show. It replaces the last report, and is not stored.
 */
export type ToolProgress = {
/**
 * The call.
 */
callId: CallId,
/**
 * What to show a person.
 */
displayText?: string,
/**
 * Any JSON, for the tool's own renderer.
 */
progress?: JsonValue, };

/**
 * Where a tool call stands.
 */
export type ToolUpdate = {
/**
 * The call.
 */
callId: CallId,
/**
 * The tool's name.
 */
name: string,
/**
 * What to show a person.
 */
displayText: string,
/**
 * Any status but `identified`.
 */
status: CallStatus,
/**
 * What the model is told, once the call has ended.
 */
result: string | null,
/**
 * What the tool last reported, while it executes.
 */
progress?: JsonValue, };

/**
 * Tokens, as the provider counted them.
 */
export type Usage = {
/**
 * Tokens read, cached ones included.
 */
inputTokens: number,
/**
 * Tokens written, reasoning included.
 */
outputTokens: number, };

/**
 * What a user has spent, and may spend. Deleting a conversation does not change it.
 */
export type UsageReport = {
/**
 * Today so far.
 */
today: DayUsage,
/**
 * The days on which they spent anything, newest first.
 */
days: Array<DayUsage>,
/**
 * Their limit on the sum of a day's three counts, or null if there is none.
 */
tokensPerDay: number | null,
/**
 * Their limit on messages and retries.
 */
messagesPerMinute: number, };

/**
 * A user: the `sub` of a verified token.
 */
export type UserId = string;

/**
 * What a send does while a run is in progress.
 */
export type WhenBusy = "queue" | "interrupt" | "reject";

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;
