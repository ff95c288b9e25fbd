//! Reading the fields of a request, from JSON or from a URL's query.

use axum::http::Uri;
use serde::de::DeserializeOwned;
use serde_json::Value;
use throughline_core::{JsonObject, Refusal, RefusalCode, ScreenedJson};

use crate::{Server, share::Share};

/// About what a parsed value takes, however short its text, with the spare room of its list.
const VALUE_BYTES: usize = 160;

impl Server {
    /// Reads a request's JSON, whose text has been checked and counted, if the share has room for its values.
    pub(crate) fn read_json(&self, json: &[u8], share: &mut Share) -> Result<Value, Refusal> {
        let (json, depth) = (json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json), self.options.json_depth);
        let malformed = |error| RefusalCode::Malformed.because(format!("the request is not valid JSON: {error}"));
        let mended;
        let screened = match ScreenedJson::new(json, depth) {
            Ok(screened) => screened,
            Err(_) => {
                mended = without_lone_surrogates(json);
                ScreenedJson::new(&mended, depth).map_err(malformed)?
            }
        };
        share.add(screened.values().saturating_mul(VALUE_BYTES))?;
        screened.parse().map_err(malformed)
    }
}

/// `JSON.stringify` writes half of an emoji as an escape that no Rust string can hold. Each becomes U+FFFD, as it does
/// in a browser's own encoders.
fn without_lone_surrogates(json: &[u8]) -> Vec<u8> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (json.to_vec(), 0);
    while at < json.len() {
        at += match unit(at) {
            Some(0xD800..0xDC00) if matches!(unit(at + 6), Some(0xDC00..0xE000)) => 12,
            Some(0xD800..0xE000) => {
                mended[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ if json[at] == b'\\' => 2,
            _ => 1,
        };
    }
    mended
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
            "limit" | "days" => value.parse::<u64>().ok().map(Value::from),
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
