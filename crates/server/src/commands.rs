//! The commands. HTTP's routes, the sockets' command names and the OpenAPI document all come from this table.

use std::sync::LazyLock;

use axum::http::{Method, StatusCode};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use throughline_core::{
    Attachment, AttachmentContent, ConversationId, JsonObject, Me, ReadAttachment, Refusal, RefusalCode, Upload,
};
use throughline_runtime::{Caller, NewAttachment, Runtime};

use crate::{
    Server,
    fields::{parse, take},
    share::Share,
};

#[rustfmt::skip]
pub(crate) static COMMANDS: LazyLock<[Command; 24]> = LazyLock::new(|| [
    command("send_message", "POST /messages", 202, "Send a message, and have the agent answer it",
        async |to: Call, body| to.runtime.send(&to.caller, body).await),
    command("me", "GET /me", 200, "Who the caller is, and the agents that they may name",
        async |to: Call, Empty {}| Ok(Me { agents: to.runtime.public_agents(&to.caller), user_id: to.caller.user, tour: to.tour })),
    command("delete_me", "DELETE /me", 204, "End the caller's runs, and remove all their data",
        async |to: Call, NoFields {}| done(to.runtime.delete_user(&to.caller.user).await)),
    command("usage", "GET /usage", 200, "What the caller has spent each day, and their limits",
        async |to: Call, query| to.runtime.usage(&to.caller, query).await),
    command("upload", "POST /attachments", 201, "Upload a file in base64, to attach to a message", upload),
    command("attachment", "GET /attachment", 200, "An attachment, in base64", attachment),
    command("conversations", "GET /conversations", 200, "List the caller's conversations, newest first",
        async |to: Call, query| to.runtime.conversations(&to.caller, query).await),
    command("conversation", "GET /conversations/{conversationId}", 200, "A conversation's state, as a `snapshot` event",
        async |to: Call, Empty {}| to.runtime.snapshot(&to.caller, &to.id).await),
    command("messages", "GET /conversations/{conversationId}/messages", 200, "A page of messages, oldest first",
        async |to: Call, query| to.runtime.messages(&to.caller, &to.id, query).await),
    command("files", "GET /conversations/{conversationId}/files", 200, "List the files that the agent can have made",
        async |to: Call, Empty {}| to.runtime.files(&to.caller, &to.id).await),
    command("file", "GET /conversations/{conversationId}/file", 200, "A file's text",
        async |to: Call, query| to.runtime.file(&to.caller, &to.id, query).await),
    command("export", "GET /conversations/{conversationId}/export", 200, "A whole conversation, with every version",
        async |to: Call, Empty {}| to.runtime.export(&to.caller, &to.id).await),
    command("rename", "PATCH /conversations/{conversationId}", 204, "Set a conversation's title",
        async |to: Call, body| done(to.runtime.rename(&to.caller, &to.id, body).await)),
    command("delete", "DELETE /conversations/{conversationId}", 204, "End any run, and remove the conversation",
        async |to: Call, Empty {}| done(to.runtime.delete(&to.caller, &to.id).await)),
    command("sync", "POST /conversations/{conversationId}/sync", 202, "Have a snapshot sent on the live stream",
        async |to: Call, NoFields {}| done(to.runtime.sync(&to.caller, &to.id).await)),
    command("cancel", "POST /conversations/{conversationId}/cancel", 202, "Stop a run, or withdraw a queued one",
        async |to: Call, body| done(to.runtime.cancel(&to.caller, &to.id, body).await)),
    command("retry", "POST /conversations/{conversationId}/retry", 202, "Call the model again, in place of a reply",
        async |to: Call, body| done(to.runtime.regenerate(&to.caller, &to.id, body).await)),
    command("select_version", "POST /conversations/{conversationId}/versions", 202, "Go to another version's branch",
        async |to: Call, body| done(to.runtime.select_version(&to.caller, &to.id, body).await)),
    command("decisions", "POST /conversations/{conversationId}/decisions", 202, "Approve, edit or reject a call",
        async |to: Call, body| done(to.runtime.decide(&to.caller, &to.id, body).await)),
    command("answers", "POST /conversations/{conversationId}/answers", 202, "Answer a question or a custom interrupt",
        async |to: Call, body| done(to.runtime.answer(&to.caller, &to.id, body).await)),
    command("claims", "POST /conversations/{conversationId}/claims", 202, "Become the one tab that runs a browser tool",
        async |to: Call, body| done(to.runtime.claim(&to.caller, &to.id, body).await)),
    command("tool_results", "POST /conversations/{conversationId}/tool-results", 202, "Give a browser tool's result",
        async |to: Call, body| done(to.runtime.tool_result(&to.caller, &to.id, body).await)),
    command("tool_progress", "POST /conversations/{conversationId}/tool-progress", 202, "Show a browser tool's progress",
        async |to: Call, body| done(to.runtime.tool_progress(&to.caller, &to.id, body).await)),
    command("notify", "POST /conversations/{conversationId}/notify", 202, "Hand a message to a middleware",
        async |to: Call, body| done(to.runtime.notify(&to.caller, &to.id, body).await)),
]);

type Handler = dyn Fn(Call, JsonObject) -> BoxFuture<'static, Result<String, Refusal>> + Send + Sync;

pub(crate) struct Command {
    pub(crate) name: &'static str,
    pub(crate) method: Method,
    /// Under `/v1`.
    pub(crate) path: &'static str,
    pub(crate) status: StatusCode,
    pub(crate) summary: &'static str,
    pub(crate) request: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) response: fn(&mut SchemaGenerator) -> Schema,
    handler: Box<Handler>,
}

/// What a command is carried out with.
struct Call {
    runtime: Runtime,
    caller: Caller,
    /// Empty unless the command is on a conversation.
    id: ConversationId,
    tour: bool,
}

/// A body that must be empty, since a field would be taken to mean something.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoFields {}

/// An object of which no field is read.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct Empty {}

/// What a command that was carried out answers.
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    /// JSON text.
    pub(crate) body: String,
}

impl Command {
    pub(crate) fn is_on_conversation(&self) -> bool {
        self.path.contains("{conversationId}")
    }
}

impl Server {
    /// Carries out the named command. One on a conversation finds that in the field `conversationId`.
    pub(crate) async fn execute(
        &self,
        caller: &Caller,
        name: &str,
        mut fields: JsonObject,
        share: &mut Share,
    ) -> Result<Answer, Refusal> {
        let unknown = || {
            let names = Vec::from_iter(COMMANDS.iter().map(|command| command.name)).join(", ");
            RefusalCode::InvalidValue.because(format!("the commands are {names}; there is no `{name}`"))
        };
        // A route's own spelling, such as `tool-results`, names its command too.
        let wanted = name.replace('-', "_");
        let command = COMMANDS.iter().find(|command| command.name == wanted).ok_or_else(unknown)?;
        let id = if command.is_on_conversation() { take(&mut fields, "conversationId")? } else { "".into() };
        let call = Call { runtime: self.runtime.clone(), caller: caller.clone(), id, tour: self.options.tour };
        let body = (command.handler)(call, fields).await?;
        // Only a read has a large answer, and only a read can still be refused.
        if command.method == Method::GET {
            share.add_answer(body.len())?;
        }
        Ok(Answer { status: command.status, body })
    }
}

/// The request's and the response's schemas are those of the handler's own types.
fn command<Request, Response, Handling>(
    name: &'static str,
    route: &'static str,
    status: u16,
    summary: &'static str,
    handle: impl Fn(Call, Request) -> Handling + Send + Sync + 'static,
) -> Command
where
    Request: DeserializeOwned + JsonSchema,
    Response: Serialize + JsonSchema,
    Handling: Future<Output = Result<Response, Refusal>> + Send + 'static,
{
    let handler = move |call, fields| {
        let handling = parse(fields).map(|request| handle(call, request));
        async { Ok(serde_json::to_string(&handling?.await?).expect("an answer is plain data")) }.boxed()
    };
    let (method, path) = split_route(route);
    Command {
        name,
        method,
        path,
        status: StatusCode::from_u16(status).expect("the table's statuses are valid"),
        summary,
        request: Request::json_schema,
        response: SchemaGenerator::subschema_for::<Response>,
        handler: Box::new(handler),
    }
}

/// Reads `"GET /path"`.
pub(crate) fn split_route(route: &'static str) -> (Method, &'static str) {
    route.split_once(' ').and_then(|(method, path)| Some((method.parse().ok()?, path))).expect("a method and a path")
}

async fn upload(to: Call, Upload { name, data, agent, conversation_id }: Upload) -> Result<Attachment, Refusal> {
    let data = BASE64_STANDARD.decode(data).map_err(|_| RefusalCode::InvalidValue.because("`data` must be base64"))?;
    to.runtime.upload(&to.caller, NewAttachment { name, data, agent, conversation_id }).await
}

async fn attachment(to: Call, ReadAttachment { attachment_id }: ReadAttachment) -> Result<AttachmentContent, Refusal> {
    let (attachment, data) = to.runtime.attachment(&to.caller, &attachment_id).await?;
    Ok(AttachmentContent { attachment, data: BASE64_STANDARD.encode(data) })
}

fn done(outcome: Result<(), Refusal>) -> Result<Empty, Refusal> {
    outcome.map(|()| Empty {})
}
