//! A model call beside the conversation, of which clients see nothing.

use std::sync::Arc;

use futures_util::StreamExt;
use throughline_core::{Draft, Finish, ModelRequest, Turn};
use throughline_model::{Model, ModelError, ModelErrorKind};

use crate::{Context, runtime::new_id};

/// Far more than a title or a summary, with the reasoning before it.
const MAX_BYTES: usize = 1 << 20;

/// The middleware's own model if it has one, or else the agent's. Either is metered.
pub(super) fn model(context: &Context, own: Option<&Arc<dyn Model>>) -> Arc<dyn Model> {
    context.metered(own.unwrap_or(&context.model).clone())
}

/// The model's text. One that is blank or was cut off is an error.
pub(super) async fn ask(model: &dyn Model, system: &str, prompt: String) -> Result<String, ModelError> {
    let unusable = |why: String| ModelError::new(ModelErrorKind::InvalidResponse, why);
    let request = ModelRequest { system: system.into(), turns: vec![Turn::User(prompt.into())], tools: Vec::new() };
    let (mut chunks, mut draft) = (model.stream(Arc::new(request)), Draft::new("aside".into(), MAX_BYTES));
    while let Some(chunk) = chunks.next().await {
        draft.push(chunk?, &new_id).map_err(|too_large| unusable(too_large.to_string()))?;
    }
    let reply = draft.finished(Vec::new(), 0);
    let text = Some(reply.content.trim()).filter(|text| !text.is_empty() && reply.finish == Some(Finish::Stop));
    text.map(str::to_owned).ok_or_else(|| unusable("The reply was empty or cut off.".into()))
}
