//! What a model streams, in no provider's dialect.

use serde_json::Value;

use crate::{Finish, Usage};

/// One piece of a model's reply. A stream that ends without an error is a whole reply.
#[derive(Clone, Debug, PartialEq)]
pub enum Chunk {
    /// More text.
    Text(String),
    /// More visible reasoning.
    Reasoning(String),
    /// More of a tool call.
    Call(CallPiece),
    /// A finished block that must go back unchanged, at this place in the reply, to this model only.
    Opaque {
        /// Names the model, as it will name itself to [`AssistantTurn::parts`](crate::AssistantTurn::parts).
        model: String,
        /// The block.
        data: Value,
    },
    /// What this attempt has cost so far. It replaces an earlier figure.
    Usage(Usage),
    /// Why the reply ends. Without it, the reply ends with `stop`, or `tool_calls` if it has calls.
    Finish(Finish),
    /// The attempt failed and another begins: what came before is void.
    Restart,
}

impl From<String> for Chunk {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Chunk {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// A piece of a tool call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallPiece {
    /// The same for all pieces of one call, and for no other call of the reply.
    pub index: usize,
    /// The provider's id for the call. The first that is not empty counts.
    pub provider_id: Option<String>,
    /// The tool's whole name. The first that is not empty counts.
    pub name: Option<String>,
    /// More of the arguments' JSON text.
    pub arguments: String,
}
