//! Records and statuses as text.

use serde::Deserialize;
use throughline_core::{Record, Status};

use crate::StoreError;

pub(super) fn encode_record(record: &Record) -> String {
    serde_json::to_string(record).expect("a record is plain data")
}

pub(super) fn decode_record(version: u32, body: &str) -> Result<Record, StoreError> {
    if version != Record::VERSION {
        return Err(StoreError::Corrupt(format!("it has version {version}")));
    }
    let mut json = serde_json::Deserializer::from_str(body);
    // JSON that was just under the parser's limit when it arrived is over it inside a record.
    json.disable_recursion_limit();
    // The parser's own message could quote the user's text.
    Record::deserialize(&mut json).map_err(|error| StoreError::Corrupt(format!("at column {}", error.column())))
}

pub(super) fn encode_status(status: Status) -> String {
    serde_json::json!(status).as_str().expect("a status is a plain word").to_owned()
}

pub(super) fn decode_status(status: String) -> Result<Status, StoreError> {
    serde_json::from_value(status.into()).map_err(|error| StoreError::Corrupt(error.to_string()))
}
