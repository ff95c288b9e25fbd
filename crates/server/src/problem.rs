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
        let (status, problem) = (status(&self.0), problem(self.0));
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => problem.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())),
        };
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(problem)).into_response();
        response.headers_mut().extend(advice);
        response
    }
}

pub(crate) fn problem(refusal: Refusal) -> Problem {
    let (status, Refusal { code, mut detail, retry_after }) = (status(&refusal), refusal);
    metrics::counter!("throughline_refusals_total", "status" => status.as_str().to_owned()).increment(1);
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    let passes = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
    let (title, retry_after) =
        (status.canonical_reason().unwrap_or_default().into(), retry_after.or(passes.then_some(1)));
    Problem { status: status.as_u16(), title, code, detail, retry_after }
}

fn status(refusal: &Refusal) -> StatusCode {
    StatusCode::from_u16(refusal.code.status()).expect("each code has a valid status")
}
