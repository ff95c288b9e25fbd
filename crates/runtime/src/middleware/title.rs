//! A title for each conversation, written beside its first reply.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use throughline_core::{ModelRequest, Turn};
use throughline_model::Model;
use tokio::time::timeout;

use super::aside;
use crate::{Context, EndRun, Middleware};

const INSTRUCTIONS: &str = "Write a title of at most six words for a conversation that begins with the user's \
                            message, in that message's language. Do not answer the message. Reply with the title alone.";
/// The reply goes first, since a local server may take one request at a time.
const HEAD_START: Duration = Duration::from_secs(1);
/// The start of a message is enough to name it.
const MAX_PROMPT_BYTES: usize = 2000;
const MAX_TITLE_CHARACTERS: usize = 80;

/// Has a model name each conversation. It never delays a reply, and never replaces a title.
///
/// If that fails, or a crash cuts it short, it is tried again with the next message.
#[derive(Clone, Default)]
pub struct Title {
    model: Option<Arc<dyn Model>>,
}

impl Title {
    /// Uses the agent's own model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses another model, such as a cheaper one.
    pub fn model(self, model: Arc<dyn Model>) -> Self {
        Self { model: Some(model) }
    }
}

#[async_trait]
impl Middleware for Title {
    fn name(&self) -> &str {
        "title"
    }

    async fn before_model(&self, context: &Context, request: &mut ModelRequest) -> Result<(), EndRun> {
        let is_wanted = context.title().is_none() && context.depth() == 0;
        let first =
            request.turns.iter().find_map(|turn| if let Turn::User(message) = turn { Some(message) } else { None });
        if let (true, Some(first), Some(Turn::User(_))) = (is_wanted, first, request.turns.last()) {
            let text = &first.text[..first.text.floor_char_boundary(MAX_PROMPT_BYTES)];
            let prompt = first
                .files
                .iter()
                .fold(text.to_owned(), |text, file| format!("{text}\n(Attached: {})", file.about.name));
            let model = aside::model(context, self.model.as_ref());
            context.spawn(async move |context: Context| {
                _ = timeout(HEAD_START, context.until(|session| !session.loading)).await;
                match aside::ask(&*model, INSTRUCTIONS, prompt).await {
                    Ok(reply) => _ = context.suggest_title(tidy(&reply)).await,
                    Err(error) => tracing::warn!(code = error.kind.code(), "no title was made"),
                }
            });
        }
        Ok(())
    }
}

/// Models wrap a title in quotes or Markdown, label it, or go on to explain it.
fn tidy(reply: &str) -> String {
    let bare = |text: &'_ str| {
        text.trim_matches(|letter: char| letter.is_whitespace() || "\"“”*#`".contains(letter)).to_owned()
    };
    let line = reply.lines().map(|line| bare(bare(line).trim_start_matches("Title:"))).find(|line| !line.is_empty());
    line.unwrap_or_default().replace(char::is_control, " ").chars().take(MAX_TITLE_CHARACTERS).collect()
}
