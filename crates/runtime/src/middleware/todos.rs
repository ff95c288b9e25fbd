//! A to-do list that the model keeps and the user sees.

use std::collections::HashSet;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use throughline_core::{ModelRequest, Todo, TodoStatus};

use crate::{Context, EndRun, Middleware, Tool, ToolContext, ToolError};

/// Each change sends the whole list, and it is in every snapshot.
const MAX_TODOS: usize = 200;
const MAX_TODO_BYTES: usize = 2000;

/// Gives the model the tool `write_todos`, and publishes its list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Todos;

#[derive(Deserialize, JsonSchema)]
struct List {
    /// The whole list, which replaces the last one.
    todos: Vec<Todo>,
}

#[async_trait]
impl Middleware for Todos {
    fn name(&self) -> &str {
        "todos"
    }

    fn tools(&self) -> Vec<Tool> {
        let tool = Tool::new("write_todos", "Set your to-do list, which the user sees.", write);
        vec![tool.in_order().idempotent(true).display_text("Update the to-do list")]
    }

    async fn before_model(&self, _: &Context, request: &mut ModelRequest) -> Result<(), EndRun> {
        request.add_system("For work of several steps, plan with `write_todos`, and update the list as you go.");
        Ok(())
    }
}

async fn write(List { todos }: List, context: ToolContext) -> Result<String, ToolError> {
    let fault =
        if todos.len() > MAX_TODOS || todos.iter().any(|todo| todo.id.len() + todo.content.len() > MAX_TODO_BYTES) {
            format!("it can have {MAX_TODOS} items of {MAX_TODO_BYTES} bytes")
        } else if todos.iter().any(|todo| todo.id.is_empty() || todo.content.trim().is_empty()) {
            "each item needs an `id` and `content`".into()
        } else if todos.iter().map(|todo| &todo.id).collect::<HashSet<_>>().len() < todos.len() {
            "two items have the same `id`".into()
        } else {
            let (done, all) = (todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count(), todos.len());
            context.set_todos(todos).await?;
            return Ok(format!("The list is saved: {done} of {all} completed."));
        };
    Err(format!("The list was not changed: {fault}.").into())
}
