//! What a server says unasked: progress, and that its tools have changed.
//!
//! This is read off the transport. A handler gets each notification in a task of its own, so a result could overtake
//! the change of list that came before it.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use rmcp::{
    RoleClient,
    model::{
        ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ProgressNotificationParam, ProgressToken,
        ServerJsonRpcMessage, ServerNotification,
    },
    transport::Transport,
};
use serde_json::{Value, json};
use throughline_runtime::ToolContext;
use tokio::sync::watch;

/// A line on a card.
const MAX_PROGRESS_CHARACTERS: usize = 512;

/// In a request's extensions, it has the request's progress shown for as long as the context lives.
#[derive(Clone)]
pub(crate) struct ShowProgress(Weak<ToolContext>);

impl ShowProgress {
    pub(crate) fn on(context: &Arc<ToolContext>) -> Self {
        Self(Arc::downgrade(context))
    }
}

pub(crate) struct Listener<T> {
    transport: T,
    /// Counts the reasons to list the tools again.
    changes: watch::Sender<u64>,
    calls: HashMap<ProgressToken, Weak<ToolContext>>,
}

impl<T> Listener<T> {
    pub(crate) fn new(transport: T, changes: watch::Sender<u64>) -> Self {
        Self { transport, changes, calls: HashMap::new() }
    }

    fn hear(&self, notification: &ServerNotification) {
        match notification {
            ServerNotification::ToolListChangedNotification(_) => self.changes.send_modify(|count| *count += 1),
            ServerNotification::ProgressNotification(report) => {
                if let Some(call) = self.calls.get(&report.params.progress_token).and_then(Weak::upgrade) {
                    call.report_progress(shown(&report.params));
                }
            }
            _ => {}
        }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Listener<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &message
            && let Some(ShowProgress(call)) = sent.request.extensions().get()
            && let Some(token) = sent.request.get_meta().get_progress_token()
        {
            self.calls.retain(|_, call| call.strong_count() > 0);
            self.calls.insert(token, call.clone());
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.transport.receive().await?;
        if let JsonRpcMessage::Notification(heard) = &message {
            self.hear(&heard.notification);
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}

fn shown(report: &ProgressNotificationParam) -> Value {
    let mut shown = json!({ "progress": report.progress });
    if let Some(total) = report.total {
        shown["total"] = total.into();
    }
    if let Some(message) = &report.message {
        shown["message"] = format!("{message:.MAX_PROGRESS_CHARACTERS$}").into();
    }
    shown
}
