//! Tools that are an HTTP endpoint.

use std::{io, sync::Arc};

use futures_util::{StreamExt, TryStreamExt};
use reqwest::{Response, header::CONTENT_TYPE};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use throughline_core::{JsonObject, MAX_JSON_DEPTH, MAY_HAVE_TAKEN_EFFECT, parse_json};

use crate::{HttpEndpoint, ToolContext, ToolError};

/// How many times the limit on a result a streamed response may be in all, progress included.
const STREAM_ALLOWANCE: usize = 64;

impl HttpEndpoint {
    pub(super) async fn call(
        self: Arc<Self>,
        arguments: JsonObject,
        context: ToolContext,
    ) -> Result<String, ToolError> {
        tokio::select! {
            result = self.post(arguments, &context) => result,
            // Hanging up is how the endpoint is told.
            () = context.cancelled() => Err("The call was cancelled.".into()),
        }
    }

    async fn post(&self, arguments: JsonObject, context: &ToolContext) -> Result<String, ToolError> {
        let call_id = &**context.call_id();
        let body = json!({
            "arguments": arguments,
            "userId": context.user(),
            "conversationId": context.conversation_id(),
            "callId": call_id,
            "claims": context.claims(),
        })
        .to_string();
        let response = self.signed(call_id, body, context.shared.now()).send().await.map_err(broken)?;

        let (status, max_bytes) = (response.status(), context.shared.settings.limits.tool_result);
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        if !status.is_success() {
            Err(format!("The tool answered with HTTP {status}. {}", read_text(response, max_bytes).await?).into())
        } else if kind.is_some_and(|kind| kind.starts_with(b"text/event-stream")) {
            follow(response, context, max_bytes.saturating_mul(STREAM_ALLOWANCE)).await
        } else {
            read_text(response, max_bytes).await
        }
    }
}

/// Reads just past the limit, so that the result is seen to need cutting.
async fn read_text(response: Response, max_bytes: usize) -> Result<String, ToolError> {
    let mut body = Vec::new();
    throughline_model::read_body(response, max_bytes, &mut body).await.map_err(broken)?;
    Ok(String::from_utf8_lossy_owned(body))
}

/// Follows an endpoint that reports as it goes, until its `result` or `error` event.
async fn follow(response: Response, context: &ToolContext, mut allowance: usize) -> Result<String, ToolError> {
    let bytes = response.bytes_stream().map_err(io::Error::other).map(|chunk| {
        let chunk = chunk?;
        allowance = allowance.checked_sub(chunk.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        io::Result::Ok(chunk)
    });
    let mut events = std::pin::pin!(SseByteStream::new(bytes));
    while let Some(Ok(event)) = events.next().await {
        let data = event.data.unwrap_or_default();
        match event.event.as_deref() {
            Some("progress") => {
                context.report_progress(parse_json(data.as_bytes(), MAX_JSON_DEPTH).unwrap_or(Value::String(data)))
            }
            Some("display") => context.set_display_text(data),
            Some("result") => return Ok(data),
            Some("halt") => return Err(ToolError::halt(data)),
            Some("error") => return Err(data.into()),
            _ => {}
        }
    }
    Err("The tool's event stream broke off or grew too large before a `result` event. Its outcome is unknown.".into())
}

/// The model and the user see this, so it leaves out the endpoint's address.
fn broken(error: reqwest::Error) -> ToolError {
    let reached = !error.is_connect();
    tracing::warn!(error = ?error.without_url(), "an HTTP tool failed");
    match reached {
        true => format!("The connection to the tool broke. {MAY_HAVE_TAKEN_EFFECT}").into(),
        false => "The call did not run: the tool's endpoint could not be reached.".into(),
    }
}
