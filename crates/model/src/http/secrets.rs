//! Keeps secrets out of what a provider says, before a user reads it.

use std::cmp::Reverse;

use url::{Url, form_urlencoded};

use crate::ModelSettings;

const HIDDEN: &str = "[hidden]";
/// Anything shorter is a placeholder, and hiding it would garble ordinary words.
const SHORTEST_SECRET: usize = 4;
/// Room for any provider's explanation, but not for a request that it echoes.
const MAX_QUOTE_BYTES: usize = 600;

/// Longest first, so that no part of one is left where it contains another.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn new(settings: &ModelSettings, url: &Url) -> Self {
        let in_url = [url.username(), url.password().unwrap_or_default(), url.query().unwrap_or_default()];
        let decoded = in_url.iter().flat_map(|text| form_urlencoded::parse(text.as_bytes()));
        let decoded = decoded.map(|(name, value)| if value.is_empty() { name } else { value }.into_owned());
        let in_headers = settings.headers.iter().filter_map(|(_, value)| value.split_whitespace().next_back());
        let plain = in_url.into_iter().chain(in_headers).chain(settings.api_key.as_deref()).map(str::to_owned);
        let mut secrets: Vec<String> = plain.chain(decoded).filter(|secret| secret.len() >= SHORTEST_SECRET).collect();
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self(secrets)
    }

    /// The text on one line, bounded, and with no secret, masked key, URL credentials or query string.
    pub(super) fn quote(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
        let mut line = words.filter(|word| !word.is_empty()).map(clean_word).collect::<Vec<_>>().join(" ");
        if line.len() > MAX_QUOTE_BYTES {
            line.truncate(line.floor_char_boundary(MAX_QUOTE_BYTES));
            line.push('…');
        }
        line
    }
}

fn clean_word(word: &str) -> String {
    if word.contains("***") {
        return HIDDEN.into();
    }
    let word = word.split_once('?').filter(|(path, _)| path.contains('/')).map_or(word, |(path, _)| path);
    let without_credentials = || {
        let (scheme, rest) = word.split_once("://")?;
        Some(format!("{scheme}://{}", rest.rsplit_once('@')?.1))
    };
    without_credentials().unwrap_or_else(|| word.into())
}
