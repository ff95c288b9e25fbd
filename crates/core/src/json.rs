//! JSON that comes from users, models and tools.

use std::{cell::Cell, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// A JSON object, with its keys in their original order.
pub type JsonObject = Map<String, Value>;

/// The deepest that the parser goes.
pub const MAX_JSON_DEPTH: usize = 127;

/// More than a model can write in one reply, and about 40 MB in memory.
const MAX_JSON_VALUES: usize = 250_000;

/// Parses untrusted JSON whose arrays and objects nest at most `max_depth` deep, and that has not too many values.
pub fn parse_json(json: &[u8], max_depth: usize) -> Result<Value, serde_json::Error> {
    let screened = ScreenedJson::new(json, max_depth)?;
    if screened.values() > MAX_JSON_VALUES {
        return Err(Error::custom(format!("it holds more than {MAX_JSON_VALUES} values")));
    }
    screened.parse()
}

/// Untrusted JSON that has been checked and measured, and takes no memory yet.
pub struct ScreenedJson<'a> {
    json: &'a [u8],
    values: usize,
}

impl<'a> ScreenedJson<'a> {
    /// Checks that arrays and objects nest at most `max_depth` deep.
    ///
    /// `serde_json` takes an object with one of its private keys as more JSON to parse, with its depth limit started
    /// afresh. That would change the data, and can overflow the stack, so such a key is refused too.
    pub fn new(json: &'a [u8], max_depth: usize) -> Result<Self, serde_json::Error> {
        let values = Cell::new(0);
        Screen { depth: 0, max_depth, values: &values }.deserialize(&mut serde_json::Deserializer::from_slice(json))?;
        Ok(Self { json, values: values.get() })
    }

    /// How many values and keys it holds.
    pub fn values(&self) -> usize {
        self.values
    }

    /// Builds it in memory.
    pub fn parse(self) -> Result<Value, serde_json::Error> {
        serde_json::from_slice(self.json)
    }
}

/// Walks JSON without keeping any of it.
#[derive(Clone, Copy)]
struct Screen<'a> {
    depth: usize,
    max_depth: usize,
    values: &'a Cell<usize>,
}

impl Screen<'_> {
    fn inner<E: Error>(self) -> Result<Self, E> {
        let too_deep = || E::custom(format!("it is nested more than {} deep", self.max_depth));
        (self.depth < self.max_depth).then_some(Self { depth: self.depth + 1, ..self }).ok_or_else(too_deep)
    }
}

impl<'de> DeserializeSeed<'de> for Screen<'_> {
    /// Whether the value is a string that is one of the private keys.
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        self.values.update(|values| values + 1);
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<bool, E> {
            Ok(false)
        })*
    };
}

impl<'de> Visitor<'de> for Screen<'_> {
    type Value = bool;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    pass!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E>(self, text: &str) -> Result<bool, E> {
        Ok(text.starts_with("$serde_json::private::"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<bool, A::Error> {
        let inner = self.inner()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(false)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<bool, A::Error> {
        let inner = self.inner()?;
        while let Some(is_private) = fields.next_key_seed(inner)? {
            if is_private {
                return Err(A::Error::custom("keys that begin with `$serde_json::private::` are reserved"));
            }
            fields.next_value_seed(inner)?;
        }
        Ok(false)
    }
}

/// Whether `json`, which parsed as `value`, has a whole number too long to have kept its digits.
pub(crate) fn lost_digits(json: &str, value: &Value) -> bool {
    fn has_huge_float(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_huge_float),
            Value::Object(fields) => fields.values().any(has_huge_float),
            number => number.is_f64() && number.as_f64().is_some_and(|number| number.abs() >= i64::MAX as f64),
        }
    }
    has_huge_float(value) && json.split(|letter: char| !letter.is_ascii_digit()).any(|digits| digits.len() >= 19)
}

/// How many values a value holds, itself included. In memory each takes about 70 bytes, however short its text.
pub fn json_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(json_values).sum(),
        Value::Object(fields) => fields.values().map(json_values).sum(),
        _ => 0,
    }
}

/// About how many bytes a value takes as text, without writing it out.
pub fn json_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(json_size).sum::<usize>(),
        Value::Object(fields) => object_size(fields),
        _ => 8,
    }
}

pub(crate) fn object_size(fields: &JsonObject) -> usize {
    2 + fields.iter().map(|(name, value)| name.len() + 4 + json_size(value)).sum::<usize>()
}

/// For a field where `null` is a value like any other, and only absence is `None`.
pub(crate) fn null_is_a_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
