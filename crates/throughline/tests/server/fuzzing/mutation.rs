//! Seeded changes to valid inputs, with pieces of other valid inputs and with what parsers tend to get wrong.

use std::{collections::BTreeMap, ops::Range};

use fastrand::Rng;
use serde_json::{Value, json};

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "\"", "\"\"\"", "'", "\\", "\\\"", "\\u", "\\ud83d", "\\ude00", "\\u0000", "\0", "\n", "\r", "\n\n", "\t", " ", "\u{feff}",
    "\u{202e}", "\u{2028}", "é", "İ", "🌍", "{", "}", "[", "]", "(", ")", ",", ":", "=", "#", "$", "${", "{{", "%", "%00", "%2F",
    "/", "..", "../", ".", "-", "+", "@", "?", "*", "<", "null", "true", "0", "-1", "1e999", "4294967296",
    "9223372036854775808", "18446744073709551615", "99999999999999999999999", "$serde_json::private::RawValue",
];

/// It counts outcomes, and prints the last input if the test fails.
pub(super) struct Fuzzer {
    name: String,
    pub(super) random: Rng,
    words: Vec<Vec<u8>>,
    /// Each value in the valid inputs, with its key.
    fields: Vec<(String, Value)>,
    last: Vec<u8>,
    outcomes: BTreeMap<&'static str, usize>,
}

impl Fuzzer {
    pub(super) fn new<Valid: Into<Value>>(name: impl ToString, valid: impl IntoIterator<Item = Valid>) -> Self {
        let mut fields = Vec::new();
        valid.into_iter().for_each(|input| gather("", &input.into(), &mut fields));
        let texts = fields.iter().flat_map(|(key, value)| [key.as_str(), value.as_str().unwrap_or_default()]);
        let words = texts.flat_map(|text| text.split_whitespace().chain(text.split_inclusive('\n')));
        let words = words.map(Vec::from).collect();
        let (random, outcomes) = (Rng::with_seed(7), BTreeMap::new());
        Self { name: name.to_string(), random, words, fields, last: Vec::new(), outcomes }
    }

    pub(super) fn rounds(usual: usize) -> Range<usize> {
        0..usual * std::env::var("THROUGHLINE_FUZZ").map_or(1, |factor| factor.parse().expect("a whole number"))
    }

    pub(super) fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.random.usize(..choices.len())]
    }

    pub(super) fn bytes(&mut self, valid: &[u8]) -> Vec<u8> {
        let mut bytes = valid.to_vec();
        for _ in 0..*self.pick(&[1, 1, 2, 4]) {
            let start = self.random.usize(..=bytes.len());
            let end = bytes.len().min(start + self.pick(&[0, 0, 1, 1, 2, 8, 40]));
            let new = match self.random.u8(..10) {
                0 => vec![self.random.u8(..)],
                1 => Vec::new(),
                2 => bytes[start..end].repeat(*self.pick(&[2, 3, 300])),
                3 => vec![*self.pick(&[0, 0xff]); end - start],
                4..7 => self.random.choice(&self.words).cloned().unwrap_or_default(),
                _ => self.pick(AWKWARD).as_bytes().into(),
            };
            bytes.splice(start..if self.random.u8(..30) == 0 { bytes.len() } else { end }, new);
        }
        self.note(bytes)
    }

    pub(super) fn text(&mut self, valid: &str) -> String {
        String::from_utf8_lossy_owned(self.bytes(valid.as_bytes()))
    }

    /// Still JSON, so that it gets past the syntax.
    pub(super) fn value(&mut self, valid: &Value) -> Value {
        let mut value = valid.clone();
        (0..*self.pick(&[1, 1, 2, 3])).for_each(|_| self.change(&mut value));
        self.note(value.to_string());
        value
    }

    /// Mostly still JSON.
    pub(super) fn json(&mut self, valid: &Value) -> Vec<u8> {
        match self.random.u8(..4) {
            0 => self.bytes(valid.to_string().as_bytes()),
            _ => self.value(valid).to_string().into(),
        }
    }

    /// For an input that the test has put together.
    pub(super) fn note<Input: AsRef<[u8]>>(&mut self, input: Input) -> Input {
        self.last = input.as_ref().into();
        input
    }

    pub(super) fn saw(&mut self, outcome: &'static str) {
        *self.outcomes.entry(outcome).or_default() += 1;
    }

    /// Inputs that were all refused, or all harmless, would show little.
    pub(super) fn must_have_seen(self, outcomes: &[&str]) {
        println!("{}: {} inputs, {:?}", self.name, self.outcomes.values().sum::<usize>(), self.outcomes);
        assert!(outcomes.iter().all(|outcome| self.outcomes.contains_key(outcome)), "not each of {outcomes:?} came");
    }

    fn change(&mut self, value: &mut Value) {
        let (goes_deeper, kind) = (self.random.u8(..8) > 0, self.random.u8(..6));
        let (key, other) = self.random.choice(&self.fields).cloned().unwrap_or_default();
        match value {
            Value::Array(items) if !items.is_empty() && (goes_deeper || kind < 4) => {
                let index = self.random.usize(..items.len());
                match kind {
                    _ if goes_deeper => self.change(&mut items[index]),
                    0 | 1 => drop(items.remove(index)),
                    _ => items.insert(self.random.usize(..=items.len()), items[index].clone()),
                }
            }
            Value::Object(fields) if !fields.is_empty() && (goes_deeper || kind < 4) => {
                let name = self.random.choice(Vec::from_iter(fields.keys().cloned())).unwrap();
                match kind {
                    _ if goes_deeper => self.change(&mut fields[&name]),
                    0 | 1 => drop(fields.shift_remove(&name)),
                    2 => drop(fields.insert(key, other)),
                    _ => drop(fields.insert(self.pick(AWKWARD).to_string(), other)),
                }
            }
            Value::String(text) if kind < 3 => *text = self.text(text),
            _ if kind == 3 => *value = other,
            _ if kind == 4 => {
                (0..*self.pick(&[1, 1, 58, 120, 130])).for_each(|_| *value = Value::Array(vec![value.take()]));
            }
            _ => {
                let extremes = json!([null, true, 0, 1, -1, 0.5, 1e300, u64::MAX, i64::MAX, "", " ", [], {}]);
                *value = self.pick(extremes.as_array().unwrap()).clone();
            }
        }
    }
}

impl Drop for Fuzzer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}: the last input was {}", self.name, self.last.escape_ascii());
        }
    }
}

fn gather(key: &str, value: &Value, fields: &mut Vec<(String, Value)>) {
    fields.push((key.into(), value.clone()));
    value.as_array().into_iter().flatten().for_each(|item| gather(key, item, fields));
    value.as_object().into_iter().flatten().for_each(|(key, item)| gather(key, item, fields));
}
