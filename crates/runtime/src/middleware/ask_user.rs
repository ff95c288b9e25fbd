//! Questions from the model to the person.

use std::collections::HashSet;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_core::{Gate, ModelRequest, Question, QuestionKind, QuestionOption, ToolCall};

use crate::{Context, EndRun, Middleware, Tool, ToolError};

const NAME: &str = "ask_user";

/// Gives the model the tool `ask_user`, whose result is a person's answer.
#[derive(Clone, Copy, Debug, Default)]
pub struct AskUser;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    question: String,
    kind: Option<QuestionKind>,
    #[serde(default)]
    options: Vec<Choice>,
    #[serde(default)]
    allow_other: bool,
}

#[derive(Deserialize)]
struct Choice {
    value: String,
    label: Option<String>,
}

#[async_trait]
impl Middleware for AskUser {
    fn name(&self) -> &str {
        NAME
    }

    fn tools(&self) -> Vec<Tool> {
        let text = |description: &str| json!({ "type": "string", "description": description });
        let option = json!({
            "type": "object",
            "properties": { "value": text("What you get back"), "label": text("What the user sees") },
            "required": ["value"],
        });
        let parameters = json!({
            "type": "object",
            "properties": {
                "question": text("The question"),
                "kind": { "type": "string", "enum": ["single_select", "multi_select", "freeform"] },
                "options": { "type": "array", "items": option, "description": "The choices, unless kind is freeform" },
                "allowOther": { "type": "boolean", "description": "Whether the user may type their own answer" },
            },
            "required": ["question"],
        });
        let description = "Ask the user one question and wait for the answer. Call it several times to ask several.";
        // `review_call` holds every call, so this runs only if an earlier middleware's approval took its place.
        let unasked = |_, _| async { Err::<Value, _>(ToolError::from("The question was not put to the user.")) };
        vec![Tool::with_schema(NAME, description, parameters, unasked).display_text("Question")]
    }

    async fn before_model(&self, _: &Context, request: &mut ModelRequest) -> Result<(), EndRun> {
        request.add_system("When you cannot go on without a choice or a fact from the user, call `ask_user`.");
        Ok(())
    }

    async fn review_call(&self, _: &Context, call: &ToolCall) -> Gate {
        if call.name != NAME {
            return Gate::Open;
        }
        question(call)
            .map_or_else(|fault| Gate::Refused(format!("The question was not asked: {fault}.")), Gate::Question)
    }
}

fn question(call: &ToolCall) -> Result<Question, String> {
    let Arguments { question, kind, options, allow_other } =
        Arguments::deserialize(&call.arguments).map_err(|error| error.to_string())?;
    let kind = kind.unwrap_or(if options.is_empty() { QuestionKind::Freeform } else { QuestionKind::SingleSelect });
    let option = |Choice { value, label }| QuestionOption { label: label.unwrap_or_else(|| value.clone()), value };
    let options: Vec<_> = options.into_iter().filter(|_| kind != QuestionKind::Freeform).map(option).collect();

    if question.trim().is_empty() {
        Err("`question` is blank".into())
    } else if kind != QuestionKind::Freeform && options.is_empty() {
        Err("this kind of question needs `options`".into())
    } else if options.iter().map(|option| &option.value).collect::<HashSet<_>>().len() < options.len() {
        Err("two options have the same `value`".into())
    } else {
        Ok(Question { question, kind, options, allow_other })
    }
}
