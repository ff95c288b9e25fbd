//! One call to a server's tool. It is sent once at most.

use std::sync::Arc;

use rmcp::{
    ServiceError,
    model::{CallToolRequest, CallToolRequestParams, ErrorCode, ServerResult},
    service::PeerRequestOptions,
};
use throughline_core::{JsonObject, MAY_HAVE_TAKEN_EFFECT};
use throughline_runtime::{ToolContext, ToolError};
use tokio::select;

use crate::{McpError, McpServer, fault::was_turned_away, listener::ShowProgress, result};

pub(crate) async fn call(
    server: &McpServer,
    tool: &str,
    arguments: JsonObject,
    context: ToolContext,
) -> Result<String, ToolError> {
    let name = server.name();
    let not_run = |cause: McpError| {
        tracing::warn!(server = name, %cause, "an MCP call did not run");
        ToolError::from(format!("The call did not run: the MCP server `{name}` is unavailable."))
    };
    let session = select! {
        biased;
        () = context.cancelled() => return Err("The call was cancelled and did not run.".into()),
        session = server.session(&context, tool) => session.map_err(not_run)?,
    };
    let mut request = CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
    let context = Arc::new(context);
    request.extensions.insert(ShowProgress::on(&context));
    let sent = session.peer.send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await;
    let mut sent = sent.map_err(|error| not_run(McpError::of_request(&error)))?;

    let answer = select! {
        answer = &mut sent.rx => answer.unwrap_or(Err(ServiceError::TransportClosed)),
        () = context.cancelled() => {
            _ = sent.cancel(None).await;
            return Err("The call was cancelled.".into());
        }
    };
    match answer {
        Ok(ServerResult::CallToolResult(result)) => {
            // A tool can add others, which the model should see at its very next step.
            server.caught_up().await;
            let text = result::text_of(&result);
            if result.is_error == Some(true) { Err(text.into()) } else { Ok(text) }
        }
        Ok(ServerResult::EmptyResult(_)) => Ok(result::EMPTY.into()),
        Ok(_) => {
            Err(format!("The MCP server `{name}` answered with something other than a result. {MAY_HAVE_TAKEN_EFFECT}")
                .into())
        }
        Err(error) => Err(explain(name, &error).into()),
    }
}

fn explain(server: &str, error: &ServiceError) -> String {
    if let ServiceError::McpError(error) = error {
        let text = format!("The MCP server `{server}` answered with the error {}: {}", error.code.0, error.message);
        return if error.code == ErrorCode::INTERNAL_ERROR { format!("{text}\n{MAY_HAVE_TAKEN_EFFECT}") } else { text };
    }
    let cause = McpError::of_request(error);
    tracing::warn!(server, %cause, "an MCP call failed");
    match was_turned_away(error) {
        true => format!("The call did not run. The MCP server `{server}` did not take it: {cause}."),
        false => format!("The call to the MCP server `{server}` failed: {cause}. {MAY_HAVE_TAKEN_EFFECT}"),
    }
}
