//! What a tool gets beside its arguments.

use std::{
    ops::Deref,
    sync::{Arc, atomic::AtomicUsize},
};

use serde_json::Value;
use throughline_core::{CallId, Resumed, Resumption, ToolProgress};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::capped_display_text;
use crate::Context;

/// One call's view of its conversation. It derefs to [`Context`], which has the verified user.
#[derive(Clone)]
pub struct ToolContext {
    pub(super) context: Context,
    pub(super) call_id: CallId,
    pub(super) resumption: Resumption,
    /// How many sub-agents this execution has asked for, which is how each is found again.
    pub(super) delegations: Arc<AtomicUsize>,
    pub(super) report: watch::Sender<ToolProgress>,
    pub(super) stop: CancellationToken,
    pub(super) winding_down: CancellationToken,
}

impl ToolContext {
    /// The same after a pause or a crash, so it serves as an idempotency key.
    pub fn call_id(&self) -> &CallId {
        &self.call_id
    }

    /// The last pause and its answer, if this call has [paused](crate::ToolError::pause).
    pub fn resumed(&self) -> Option<&Resumed> {
        self.resumption.resumed.as_deref()
    }

    /// Changes what a person is shown for this call. The last text is saved with the result.
    pub fn set_display_text(&self, text: impl Into<String>) {
        self.report.send_modify(|report| report.display_text = Some(capped_display_text(text.into())));
    }

    /// Shows progress, as any JSON. It never waits: of reports in quick succession, clients get the latest.
    pub fn report_progress(&self, progress: impl Into<Value>) {
        self.report.send_modify(|report| report.progress = Some(progress.into()));
    }

    /// Resolves on Stop or a timeout. The tool then has five seconds to clean up before its future is dropped.
    pub async fn cancelled(&self) {
        self.stop.cancelled().await;
    }
}

impl Deref for ToolContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
