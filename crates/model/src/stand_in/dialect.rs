//! What differs between the formats that a stand-in speaks. It shares no code with the adapters that it checks.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use axum::http::Uri;
use parking_lot::Mutex;
use serde_json::Value;
use throughline_core::{Finish, Usage};

use super::{Seen, anthropic::Anthropic, chat::Chat, gemini::Gemini, responses::Responses};
use crate::Provider;

/// One request in one format. The methods that write give the events to send.
pub(super) trait Dialect: Send + Sync {
    /// The header that holds the key, and what comes before the key in it.
    fn key_header(&self) -> (&'static str, &'static str) {
        ("authorization", "Bearer ")
    }
    /// The model asked for, if this is the endpoint's path.
    fn model_at(&self, uri: &Uri, body: &Value) -> Option<String>;
    fn refusal(&self, fault: Fault) -> (u16, Value);
    /// Fills in `seen` from its body, or says what this format forbids in it.
    fn read(&self, body: &Value, seen: &mut Seen, issued: &Issued) -> Result<(), String>;

    fn start(&mut self) -> Vec<Value> {
        Vec::new()
    }
    fn text(&mut self, text: &str) -> Vec<Value>;
    fn thinking(&mut self, text: &str, issued: &Issued) -> Vec<Value>;
    fn call(&mut self, id: &str, name: &str, arguments: &str) -> Vec<Value>;
    fn usage(&mut self, usage: Usage) -> Vec<Value>;
    fn finish(&mut self, finish: Finish) -> Vec<Value>;
    fn overload(&mut self) -> Value;
}

pub(super) fn dialect(provider: Provider) -> Box<dyn Dialect> {
    match provider {
        Provider::OpenAiCompatible => Box::<Chat>::default(),
        Provider::OpenAi => Box::<Responses>::default(),
        Provider::Anthropic => Box::<Anthropic>::default(),
        Provider::Gemini => Box::<Gemini>::default(),
    }
}

pub(super) enum Fault {
    Path(String),
    Key(String),
    Model(String),
    Invalid(String),
}

/// The signed blocks that one stand-in has given out.
#[derive(Default)]
pub(super) struct Issued(Mutex<HashSet<Value>>);

impl Issued {
    /// Makes a block around a signature that no other stand-in in the process has.
    pub(super) fn sign(&self, block: impl FnOnce(&str) -> Value) -> Value {
        static SIGNATURES: AtomicUsize = AtomicUsize::new(0);
        let block = block(&format!("signature{}", SIGNATURES.fetch_add(1, Ordering::Relaxed)));
        self.0.lock().insert(block.clone());
        block
    }

    pub(super) fn verify(&self, block: &Value) -> Result<(), String> {
        require(self.0.lock().contains(block), format_args!("reasoning data is altered or not this model's: {block}"))
    }
}

pub(super) fn require(holds: bool, complaint: impl std::fmt::Display) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.to_string()) }
}

/// The items of a list that may be absent.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A field that must be text, and not blank.
pub(super) fn text_at(value: &Value, field: &str) -> Result<String, String> {
    let text = value[field].as_str().filter(|text| !text.trim().is_empty());
    text.map(str::to_owned).ok_or_else(|| format!("`{field}` must be text that is not empty, in {value}"))
}

pub(super) fn only_fields(value: &Value, allowed: &str) -> Result<(), String> {
    let mut names = value.as_object().into_iter().flat_map(|fields| fields.keys());
    let unknown = names.find(|name| !allowed.split(' ').any(|known| known == *name));
    unknown.map_or(Ok(()), |name| Err(format!("unknown field `{name}` in {value}")))
}

/// Text in two pieces, so that readers have to join them.
pub(super) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
