//! The files in a client's message. They come inline, or as this server named them: no URL is ever fetched.

use std::convert::Infallible;

use axum::{
    extract::{FromRequestParts, OriginalUri},
    http::request::Parts,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use data_url::DataUrl;
use throughline_core::{Attachment, AttachmentId, MAX_ATTACHMENTS, Refusal, RefusalCode};
use throughline_runtime::NewAttachment;

use super::Thread;

/// Where the HTTP transport serves an attachment, under whatever prefix the router is nested at.
const PATH: &str = "/v1/attachments/";

pub(crate) enum ClientFile {
    Inline { name: String, data: Vec<u8> },
    Stored(AttachmentId),
}

/// What a history gives in place of a file's bytes, which a client would send back with each request.
pub(crate) struct FileUrls {
    /// The path that this request took to reach `/v1`, with that.
    api: String,
}

impl FileUrls {
    pub(crate) fn of(&self, attachment: &Attachment) -> String {
        format!("{}/attachments/{}", self.api, attachment.id)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for FileUrls {
    type Rejection = Infallible;

    /// Nesting takes the prefix off a request's path, and leaves the route.
    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Infallible> {
        let whole = OriginalUri::from_request_parts(request, state).await?;
        Ok(Self { api: whole.path().strip_suffix(request.uri.path()).unwrap_or("/v1").into() })
    }
}

impl ClientFile {
    pub(crate) fn from_url(name: Option<&str>, url: &str) -> Result<Self, Refusal> {
        if let Ok(inline) = DataUrl::process(url) {
            return Self::inline(name, inline.decode_to_vec().ok().map(|(data, _)| data));
        }
        let rule = format!("a file's URL must be a `data:` URL or `{PATH}ID`: the server fetches none");
        let is_local = url.starts_with('/') && !url.starts_with("//");
        let (_, id) =
            url.rsplit_once(PATH).filter(|_| is_local).ok_or_else(|| RefusalCode::InvalidValue.because(rule))?;
        Ok(Self::Stored(id.into()))
    }

    pub(crate) fn from_base64(name: Option<&str>, data: &str) -> Result<Self, Refusal> {
        Self::inline(name, BASE64_STANDARD.decode(data).ok())
    }

    fn inline(name: Option<&str>, data: Option<Vec<u8>>) -> Result<Self, Refusal> {
        let data = data.ok_or_else(|| RefusalCode::InvalidValue.because("a file's data is not valid base64"))?;
        Ok(Self::Inline { name: name.filter(|name| !name.is_empty()).unwrap_or("file").into(), data })
    }
}

impl Thread {
    /// Stores the files that are inline. A file that was stored before gets the id that it had.
    pub(super) async fn upload(
        &self,
        files: &mut [ClientFile],
        agent: Option<&str>,
    ) -> Result<Vec<AttachmentId>, Refusal> {
        if files.len() > MAX_ATTACHMENTS {
            return Err(RefusalCode::InvalidValue.because(format!("a message can have {MAX_ATTACHMENTS} files")));
        }
        let mut ids = Vec::new();
        for file in files {
            let id = match file {
                ClientFile::Stored(id) => id.clone(),
                ClientFile::Inline { name, data } => {
                    let (name, data) = (std::mem::take(name), std::mem::take(data));
                    let new = NewAttachment {
                        name,
                        data,
                        agent: agent.map(Into::into),
                        conversation_id: Some(self.id.clone()),
                    };
                    self.runtime.upload(&self.caller, new).await?.id
                }
            };
            *file = ClientFile::Stored(id.clone());
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        Ok(ids)
    }
}
