//! Kinds of value in the config file. Each is checked as it is read, so that a mistake has its line.

use std::{
    fmt::{self, Display},
    marker::PhantomData,
    num::NonZeroUsize,
    str::FromStr,
    time::Duration,
};

use bytesize::ByteSize;
use serde::{
    Deserialize, Deserializer,
    de::{Error, Visitor},
};

pub(super) type Count = NonZeroUsize;

/// Anything that is written as a string.
#[derive(Clone, Copy)]
pub(super) struct Parsed<T>(pub(super) T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Parser(PhantomData))
    }
}

/// An error has the value's own line only if it comes from inside a visitor.
struct Parser<T>(PhantomData<T>);

impl<T: FromStr<Err: Display>> Visitor<'_> for Parser<T> {
    type Value = Parsed<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string in quotes")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Parsed<T>, E> {
        text.trim().parse().map(Parsed).map_err(E::custom)
    }
}

/// A number of bytes, or a string such as "4 MiB".
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "ByteSize")]
pub(super) struct Size(usize);

impl Size {
    pub(super) fn get(self) -> usize {
        self.0
    }
}

impl TryFrom<ByteSize> for Size {
    type Error = &'static str;

    fn try_from(size: ByteSize) -> Result<Self, Self::Error> {
        size.as_u64().try_into().ok().filter(|bytes| *bytes > 0).map(Self).ok_or("a size must be more than 0")
    }
}

/// In any letter case. The library alone would take "5M" for five months.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(&text.to_lowercase())
}

/// A duration that may be zero.
pub(super) struct Wait(pub(super) Duration);

impl FromStr for Wait {
    type Err = humantime::DurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_duration(text).map(Self)
    }
}

/// A duration that something repeats at or waits for, so that zero would be a mistake.
#[derive(Clone, Copy)]
pub(super) struct Period(pub(super) Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let period = parse_duration(text).map_err(|error| error.to_string())?;
        let allowed = Duration::from_millis(1)..=Duration::from_hours(365 * 24);
        allowed.contains(&period).then_some(Self(period)).ok_or("it must be from 1ms to 365d".into())
    }
}

/// How long conversations are kept. `m` is refused, because "84M" for seven years would delete nearly all of them.
pub(super) struct Retention(pub(super) Duration);

impl FromStr for Retention {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let retention = parse_duration(text).map_err(|error| error.to_string())?;
        if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
            return Err("`m` could be minutes or months: write the unit out, as in \"6months\"".into());
        }
        let too_short = "it must be 1h or more, such as \"90d\"";
        (retention >= Duration::from_hours(1)).then_some(Self(retention)).ok_or(too_short.into())
    }
}

/// A duration, or "off".
pub(super) struct Grace(pub(super) Option<Duration>);

impl FromStr for Grace {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let grace = (!text.eq_ignore_ascii_case("off")).then(|| parse_duration(text)).transpose();
        grace.map(Self).map_err(|error| format!("it must be a duration such as \"10s\", or \"off\": {error}"))
    }
}

/// A host and a port.
pub(super) struct Address(pub(super) String);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid =
            |(host, port): (&str, &str)| !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok();
        text.rsplit_once(':')
            .is_some_and(is_valid)
            .then(|| Self(text.into()))
            .ok_or("write it as host:port, such as 127.0.0.1:7070")
    }
}
