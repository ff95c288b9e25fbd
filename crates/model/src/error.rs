//! Why a model gave no whole reply.

use std::time::Duration;

use throughline_core::RunError;

/// A failed attempt at a reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    /// What a program switches on.
    pub kind: ModelErrorKind,
    /// The cause. The end user reads it, so it holds no secret.
    pub message: String,
    /// How long the provider asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl ModelError {
    /// An error of this kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }
}

impl From<ModelError> for RunError {
    fn from(error: ModelError) -> Self {
        Self::new(error.kind.code(), error.message)
    }
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The key is wrong, or may not do this.
    Unauthorized,
    /// The provider has no model of that name.
    NotFound,
    /// Something answers at the address, but not this API.
    WrongAddress,
    /// Nothing answers at the address.
    Unreachable,
    /// Too many requests for now.
    RateLimited,
    /// The account's credit or quota is used up.
    QuotaExhausted,
    /// The provider is too busy.
    Overloaded,
    /// The provider had a fault of its own.
    ServerError,
    /// The reply did not start, or went silent.
    Timeout,
    /// The reply went on past the limit on its time, or on the size of its stream.
    Endless,
    /// The stream ended before the reply did.
    Interrupted,
    /// The conversation is longer than the model can read.
    ContextLength,
    /// The provider refused the request for another reason.
    InvalidRequest,
    /// The stream broke the provider's format or the limit on an event's size.
    InvalidResponse,
    /// Anything else, such as a failure in a model of your own.
    Failed,
}

impl ModelErrorKind {
    /// The stable name that clients see.
    pub fn code(self) -> &'static str {
        match self {
            Self::Unauthorized => "model_unauthorized",
            Self::NotFound => "model_not_found",
            Self::WrongAddress => "model_wrong_address",
            Self::Unreachable => "model_unreachable",
            Self::RateLimited => "model_rate_limited",
            Self::QuotaExhausted => "model_quota_exhausted",
            Self::Overloaded => "model_overloaded",
            Self::ServerError => "model_server_error",
            Self::Timeout => "model_timeout",
            Self::Endless => "model_endless",
            Self::Interrupted => "model_interrupted",
            Self::ContextLength => "context_length",
            Self::InvalidRequest => "model_invalid_request",
            Self::InvalidResponse => "model_invalid_response",
            Self::Failed => "model_failed",
        }
    }

    /// Whether the same request may succeed a moment later.
    pub fn is_transient(self) -> bool {
        use ModelErrorKind::*;
        matches!(self, Unreachable | RateLimited | Overloaded | ServerError | Timeout | Interrupted)
    }
}
