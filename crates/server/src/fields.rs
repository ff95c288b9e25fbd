//! Reading the fields of a request, from JSON or from a URL's query.

use axum::http::Uri;
use serde::de::DeserializeOwned;
use serde_json::Value;
use throughline_core::{JsonObject, Refusal, RefusalCode, parse_json};

use crate::Server;

impl Server {
    /// Reads a request's JSON, whose size has been checked.
    pub(crate) fn read_json(&self, json: &[u8]) -> Result<Value, Refusal> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        parse_json(json, self.options.json_depth).map_err(|error| {
            let fault = error.to_string();
            let hint = if fault.contains("hex escape") { ", which can be half of an emoji" } else { "" };
            RefusalCode::Malformed.because(format!("the request is not valid JSON: {fault}{hint}"))
        })
    }
}

pub(crate) fn object(request: Value) -> Result<JsonObject, Refusal> {
    match request {
        Value::Object(fields) => Ok(fields),
        _ => Err(RefusalCode::Malformed.because("the request must be a JSON object")),
    }
}

/// A parameter with no value counts as absent.
pub(crate) fn query(uri: &Uri) -> JsonObject {
    let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let typed = pairs.filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        let typed = match &*name {
            "limit" => value.parse::<u64>().ok().map(Value::from),
            "shared" => value.parse::<bool>().ok().map(Value::from),
            _ => None,
        };
        (name.into_owned(), typed.unwrap_or_else(|| value.into()))
    });
    typed.collect()
}

/// Takes one field out. It is required unless `T` is an `Option`.
pub(crate) fn take<T: DeserializeOwned>(fields: &mut JsonObject, name: &str) -> Result<T, Refusal> {
    let value = fields.remove(name);
    let is_missing = value.is_none();
    T::deserialize(value.unwrap_or_default()).map_err(|error| {
        RefusalCode::InvalidValue.because(if is_missing {
            format!("missing field `{name}`")
        } else {
            format!("{name}: {error}")
        })
    })
}

pub(crate) fn parse<T: DeserializeOwned>(fields: JsonObject) -> Result<T, Refusal> {
    let parsed = serde_path_to_error::deserialize(Value::Object(fields));
    parsed.map_err(|error| RefusalCode::InvalidValue.because(error.to_string()))
}
