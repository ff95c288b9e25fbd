//! A virtual file system for the model.

mod reading;
mod writing;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use throughline_core::{DecisionKind, Gate, JsonObject, ToolCall};

use crate::{Context, FileSpace, Middleware, Tool, ToolContext, ToolError};

const WRITERS: [&str; 3] = ["write_file", "edit_file", "delete_file"];

/// Gives the model text files to list, read, search, write, edit and delete. They are kept in the store, and it
/// never touches the host's disk. A conversation's sub-agents work on its files.
#[derive(Clone, Copy, Debug)]
pub struct Files {
    shared: bool,
    quota: u64,
    approve_writes: bool,
}

impl Default for Files {
    fn default() -> Self {
        Self { shared: false, quota: 16 << 20, approve_writes: false }
    }
}

impl Files {
    /// 16 MiB of files for each conversation, changed without approval.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether all of a user's conversations have the same files, which then outlive them.
    pub fn shared(self, shared: bool) -> Self {
        Self { shared, ..self }
    }

    /// The most bytes that one set of files may hold.
    pub fn quota(self, bytes: u64) -> Self {
        Self { quota: bytes, ..self }
    }

    /// Whether a person must approve each write, edit and deletion.
    pub fn approve_writes(self, approve_writes: bool) -> Self {
        Self { approve_writes, ..self }
    }

    fn tool<A, F>(self, name: &str, verb: &'static str, description: &str, run: fn(FileSpace, A) -> F) -> Tool
    where
        A: DeserializeOwned + JsonSchema + 'static,
        F: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        let shown = move |arguments: &JsonObject| match arguments.get("path").and_then(|path| path.as_str()) {
            Some(path) => format!("{verb} {path}"),
            None => format!("{verb} the files"),
        };
        let tool = Tool::new(name, description, move |arguments, context: ToolContext| {
            run(context.files(self.shared, self.quota), arguments)
        });
        tool.in_order().display_with(shown).idempotent(!WRITERS.contains(&name))
    }
}

#[async_trait]
impl Middleware for Files {
    fn name(&self) -> &str {
        "files"
    }

    fn tools(&self) -> Vec<Tool> {
        vec![
            self.tool("list_files", "List", "List your files, with their sizes.", reading::list),
            self.tool("read_file", "Read", "Read a file, or some of its lines.", reading::read),
            self.tool(
                "search_files",
                "Search",
                "Find the lines that hold some text, in any letter case.",
                reading::search,
            ),
            self.tool(
                "write_file",
                "Write",
                "Create or replace a text file, which the user can download.",
                writing::write,
            ),
            self.tool("edit_file", "Edit", "Replace an exact piece of a file's text.", writing::edit),
            self.tool("delete_file", "Delete", "Delete a file.", writing::delete),
        ]
    }

    /// A person is not asked about a path that could never be written.
    async fn review_call(&self, _: &Context, call: &ToolCall) -> Gate {
        if !self.approve_writes || !WRITERS.contains(&call.name.as_str()) {
            return Gate::Open;
        }
        match crate::files::normalize(call.arguments["path"].as_str().unwrap_or_default()) {
            Ok(_) => Gate::Approval(DecisionKind::ALL.into()),
            Err(refusal) => Gate::invalid(&refusal.detail),
        }
    }
}
