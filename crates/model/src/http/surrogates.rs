//! Characters that a host cuts in two.
//!
//! A gateway that slices UTF-16 strings can end one event's text with `\ud83d` and begin the next with `\ude00`.
//! JSON allows that, but a Rust string cannot hold either half.

use std::ops::Range;

const FIRST_HALVES: Range<u16> = 0xD800..0xDC00;
const SECOND_HALVES: Range<u16> = 0xDC00..0xE000;

/// The half that the last event ended with.
#[derive(Default)]
pub(super) struct Surrogates(Option<u16>);

impl Surrogates {
    /// The JSON with a half at a string's end held back, and the one held before put at the start of its partner's.
    pub(super) fn rejoin(&mut self, mut json: &str) -> String {
        let (earlier, mut joined) = (self.0.take(), String::with_capacity(json.len()));
        while let Some(start) = json.find('\\') {
            let (before, escape) = json.split_at(start);
            joined.push_str(before);
            let unit = escape.strip_prefix("\\u").and_then(|digits| u16::from_str_radix(digits.get(..4)?, 16).ok());
            let (escape, rest) = escape.split_at(escape.floor_char_boundary(if unit.is_some() { 6 } else { 2 }));
            match (unit, earlier) {
                (Some(unit), _) if FIRST_HALVES.contains(&unit) && rest.starts_with('"') => self.0 = Some(unit),
                (Some(unit), Some(first)) if SECOND_HALVES.contains(&unit) && before.ends_with('"') => {
                    joined.push_str(&format!("\\u{first:04x}{escape}"));
                }
                _ => joined.push_str(escape),
            }
            json = rest;
        }
        joined + json
    }
}
