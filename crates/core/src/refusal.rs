//! Why a command was not carried out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A command that was not carried out. It changed nothing, unless its code is `outcome_unknown`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    /// What a program switches on.
    pub code: RefusalCode,
    /// The cause, for a person.
    pub detail: String,
}

/// The stable name of a refusal's cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RefusalCode {
    /// The request is not a JSON object, or its URL cannot be read.
    Malformed,
    /// The token is missing, invalid or expired.
    Unauthorized,
    /// The request comes from a page whose origin is not allowed.
    ForbiddenOrigin,
    /// There is no such route.
    NotFound,
    /// The user has no such conversation.
    UnknownConversation,
    /// The conversation has no such message.
    UnknownMessage,
    /// The conversation has no such tool call.
    UnknownCall,
    /// The conversation has no such file.
    UnknownFile,
    /// The route does not take this method.
    MethodNotAllowed,
    /// The request's body did not arrive in time.
    RequestTimeout,
    /// A run is in progress, and the command needs an idle conversation.
    Busy,
    /// The `messageId` was used for another message.
    MessageIdReused,
    /// The call has been decided, answered, claimed or closed.
    AlreadyDecided,
    /// The command does not apply to the conversation or call as it is now.
    WrongState,
    /// The request is over the size limit.
    TooLarge,
    /// A field is missing or unknown, or has a value that is not allowed.
    InvalidValue,
    /// The user is at a limit. Trying again later can succeed.
    LimitReached,
    /// The server cannot take the command now. Trying again later can succeed.
    Unavailable,
    /// The command may or may not have been carried out.
    OutcomeUnknown,
}

impl RefusalCode {
    /// A refusal with this code.
    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { code: self, detail: detail.into() }
    }

    /// The HTTP status, which the other transports report too.
    pub fn status(self) -> u16 {
        match self {
            Self::Malformed => 400,
            Self::Unauthorized => 401,
            Self::ForbiddenOrigin => 403,
            Self::NotFound | Self::UnknownConversation | Self::UnknownMessage | Self::UnknownCall => 404,
            Self::UnknownFile => 404,
            Self::MethodNotAllowed => 405,
            Self::RequestTimeout => 408,
            Self::Busy | Self::MessageIdReused | Self::AlreadyDecided | Self::WrongState => 409,
            Self::TooLarge => 413,
            Self::InvalidValue => 422,
            Self::LimitReached => 429,
            Self::Unavailable => 503,
            Self::OutcomeUnknown => 504,
        }
    }
}
