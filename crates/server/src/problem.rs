//! Refusals on the wire.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use throughline_core::{Problem, Refusal};

/// A detail can quote the request, which can be large.
const MAX_DETAIL_BYTES: usize = 4096;

/// A refusal as an `application/problem+json` response.
#[derive(Clone, Debug)]
pub struct ProblemResponse(pub Refusal);

impl From<Refusal> for ProblemResponse {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for ProblemResponse {
    fn into_response(self) -> Response {
        let status = status(&self.0);
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(problem(self.0))).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

pub(crate) fn problem(refusal: Refusal) -> Problem {
    let (status, Refusal { code, mut detail }) = (status(&refusal), refusal);
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    Problem { status: status.as_u16(), title: status.canonical_reason().unwrap_or_default().into(), code, detail }
}

fn status(refusal: &Refusal) -> StatusCode {
    StatusCode::from_u16(refusal.code.status()).expect("each code has a valid status")
}
