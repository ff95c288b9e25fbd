use ts_rs::{Config, TS};

use crate::*;

fn declare<T: TS>(config: &Config) -> String {
    format!("\n{}export {}\n", T::docs().unwrap_or_default(), T::decl(config))
}

macro_rules! declarations {
    ($config:expr, $($name:ty),* $(,)?) => {
        [$(declare::<$name>($config)),*].concat()
    };
}

#[test]
fn wire_types_are_fresh() {
    let types = declarations! {
        &Config::new().with_large_int("number"),
        Accepted, AgentEvent, Answer, Attachment, AttachmentId, BrowserCall, BrowserResult, CallDelta, CallId, CallStatus, Cancel, Claim,
        ConversationExport, ConversationId, ConversationPage, ConversationSummary, DayUsage, Decision, DecisionKind, Delta, Event,
        ExportedFile, ExportedMessage, FileContent, FileEntry, FileList, Finish, Interrupt,
        Me, MediaType, Message, MessageId, MessagePage, Notify, PendingQuestion, PendingTool, Problem, Prompts, Question,
        QuestionKind, QuestionOption, QueuedMessage, RefusalCode, Rename, Retry, Role, RunError, RunId, RunState, SelectVersion, SendMessage,
        SendStatus, Session, Status, Streaming, Todo, TodoStatus, ToolCall, ToolProgress, ToolUpdate, Usage, UsageReport, UserId, WhenBusy,
        serde_json::Value,
    };
    let header = "// @generated from the Rust types in crates/core by `UPDATE_GENERATED=1 cargo test`. Do not edit.\n";
    super::assert_fresh("web/client/src/wire.generated.ts", &format!("{header}{}", types.replace(" \n", "\n")));
}
