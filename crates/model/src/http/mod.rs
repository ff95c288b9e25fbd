//! What every format shares: sending the request, reading events, limits, timeouts and errors.

mod body;
mod client;
mod endpoint;
mod failure;
mod reply;
mod report;
mod secrets;
mod surrogates;

use std::{marker::PhantomData, sync::Arc, time::Duration};

use futures_util::StreamExt;
use parking_lot::Mutex;
use reqwest::{Response, header::CONTENT_TYPE};
use throughline_core::{Attachment, ModelRequest};

pub use self::{body::read_body, client::http_client, report::retry_after};
use self::{endpoint::Endpoint, reply::Reply};
use crate::{
    Model, ModelError, ModelSettings, ModelStream, SettingsError,
    attachments::FileLimits,
    formats::{Ask, Concessions, Format, remedies},
};

/// Far more than any provider's error, and little enough to read from a server that never stops.
const MAX_ERROR_BYTES: usize = 64 << 10;
/// The status already tells most of it, so a body that stalls is not waited for.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);

/// One attempt at a time, in the format `F`.
struct HttpModel<F>(Arc<Endpoint>, Arc<Mutex<Concessions>>, PhantomData<fn() -> F>);

pub(crate) fn connect<F: Format>(settings: ModelSettings) -> Result<Arc<dyn Model>, SettingsError> {
    Ok(Arc::new(HttpModel::<F>(Arc::new(Endpoint::new::<F>(settings)?), Arc::default(), PhantomData)))
}

impl<F: Format> Model for HttpModel<F> {
    fn stream(&self, request: Arc<ModelRequest>) -> ModelStream {
        let response = Box::pin(open::<F>(self.0.clone(), self.1.clone(), request));
        Reply::<F::Decoder>::new(self.0.clone(), response).boxed()
    }

    fn check_attachment(&self, file: &Attachment, data: Option<&[u8]>) -> Result<(), String> {
        FileLimits::of(&self.0.settings).check_one(file, data)
    }

    fn check_attachments(&self, files: &[Attachment]) -> Result<(), String> {
        FileLimits::of(&self.0.settings).check_together(files)
    }
}

/// Sends the request, and again with a concession for as long as the provider's complaint suggests a new one.
async fn open<F: Format>(
    endpoint: Arc<Endpoint>,
    learned: Arc<Mutex<Concessions>>,
    request: Arc<ModelRequest>,
) -> Result<Response, ModelError> {
    let (settings, identity) = (&endpoint.settings, &*endpoint.identity);
    let body = |concessions| Ask { settings, request: &request, identity, concessions }.to_json::<F>();
    let mut concessions = *learned.lock();
    let mut tried = Concessions::default();
    loop {
        let response = endpoint.post(body(concessions)).await?;
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        if status.is_success() && !is_document(&response) {
            if tried != Concessions::default() {
                *learned.lock() = concessions.lasting();
            }
            return Ok(response);
        }
        let text = error_text(response).await;
        let error = endpoint.refusal(status, &text);
        let complaint = text.to_lowercase();
        let suggested = remedies(error.kind, F::CONCESSIONS).find(|(concession, signs)| {
            !tried.has(*concession)
                && signs.iter().any(|sign| complaint.contains(sign))
                && body(concessions.with(*concession)) != body(concessions)
        });
        let Some(&(concession, _)) = suggested else {
            return Err(ModelError { retry_after: retry_after.or(error.retry_after), ..error });
        };
        tracing::debug!(?concession, "the model refused a request; rewording it");
        (concessions, tried) = (concessions.with(concession), tried.and(concession));
    }
}

/// Other types are read as events, because some servers label their streams as plain text or not at all.
fn is_document(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    ["text/html", "application/json"].iter().any(|document| kind.to_ascii_lowercase().starts_with(document))
}

async fn error_text(response: Response) -> String {
    let mut body = Vec::new();
    _ = tokio::time::timeout(ERROR_BODY_TIMEOUT, read_body(response, MAX_ERROR_BYTES, &mut body)).await;
    body.truncate(MAX_ERROR_BYTES);
    String::from_utf8_lossy_owned(body)
}
