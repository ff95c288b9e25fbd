//! Values on their way to PostgreSQL and back.

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;
use throughline_core::ConversationKey;

use crate::StoreError;

/// A `bytea` inside JSON.
pub(super) struct Bytes<T>(pub(super) T);

impl<T: AsRef<[u8]>> Serialize for Bytes<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("\\x{}", hex::encode(&self.0)))
    }
}

/// What stands for a text of any length in an index.
pub(super) fn key_of(text: impl AsRef<[u8]>) -> [u8; 32] {
    digest(&SHA256, text.as_ref()).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// [`key_of`], inside JSON.
pub(super) fn json_key(text: &str) -> Bytes<[u8; 32]> {
    Bytes(key_of(text))
}

/// The arguments of `find_conversation`.
pub(super) fn keys_of(key: &ConversationKey) -> [[u8; 32]; 3] {
    [&*key.user, &*key.root().id, &*key.id].map(key_of)
}

pub(super) fn text(bytes: Vec<u8>) -> Result<String, StoreError> {
    String::from_utf8(bytes).map_err(corrupt)
}

/// From a user's id and a conversation's name.
pub(super) fn conversation_key((user, name): (Vec<u8>, Vec<u8>)) -> Result<ConversationKey, StoreError> {
    Ok(ConversationKey { user: text(user)?.into(), id: text(name)?.into() })
}

pub(super) fn text_from_hex(digits: &str) -> Result<String, StoreError> {
    text(hex::decode(digits).map_err(corrupt)?)
}

pub(super) fn corrupt(error: impl ToString) -> StoreError {
    StoreError::Corrupt(error.to_string())
}

#[derive(Deserialize)]
#[serde(tag = "refusal", rename_all = "snake_case")]
enum Refusal {
    NoLease,
    Fenced,
    Conflict,
    Settled,
    MessageIdTaken,
    UnknownAttachment,
    RateLimited { wait_millis: u64 },
}

/// What one write was answered.
pub(super) fn decode_answer<T: DeserializeOwned>(answer: Value) -> Result<T, StoreError> {
    if answer.get("refusal").is_none() {
        return T::deserialize(answer).map_err(corrupt);
    }
    Err(match Refusal::deserialize(answer).map_err(corrupt)? {
        Refusal::NoLease => StoreError::Unavailable("this node's lease has been revoked".into()),
        Refusal::Fenced => StoreError::Fenced,
        Refusal::Conflict => StoreError::Conflict,
        Refusal::Settled => StoreError::Settled,
        Refusal::MessageIdTaken => StoreError::MessageIdTaken,
        Refusal::UnknownAttachment => StoreError::UnknownAttachment,
        Refusal::RateLimited { wait_millis } => StoreError::RateLimited { wait_millis },
    })
}
