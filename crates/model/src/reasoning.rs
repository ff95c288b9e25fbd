//! How much a model should think, in no provider's dialect.

use std::{fmt, str::FromStr};

use crate::SettingsError;

/// How much the model should think before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reasoning {
    /// Not at all.
    Off,
    /// As much as the model sees fit at this level.
    Effort(Effort),
    /// At most this many tokens.
    Budget(u32),
}

/// A level of reasoning. Not every model has every level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// `minimal`
    Minimal,
    /// `low`
    Low,
    /// `medium`
    Medium,
    /// `high`
    High,
    /// `xhigh`
    ExtraHigh,
    /// `max`
    Max,
}

impl Effort {
    const ALL: [Self; 6] = [Self::Minimal, Self::Low, Self::Medium, Self::High, Self::ExtraHigh, Self::Max];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::ExtraHigh => "xhigh",
            Self::Max => "max",
        }
    }

    /// The budget for a model that has no levels. The largest is the most that all of them allow.
    pub(crate) fn tokens(self) -> u32 {
        match self {
            Self::Minimal => 1024,
            Self::Low => 2048,
            Self::Medium => 8192,
            Self::High => 16384,
            Self::ExtraHigh | Self::Max => 24576,
        }
    }

    /// The level for a model that has no budgets, among those that all of them have.
    pub(crate) fn for_tokens(tokens: u32) -> Self {
        match tokens {
            ..4096 => Self::Low,
            4096..16384 => Self::Medium,
            _ => Self::High,
        }
    }
}

impl Reasoning {
    /// The setting for OpenAI's two formats, which have levels and no budgets.
    pub(crate) fn openai_effort(self) -> &'static str {
        match self {
            Self::Off => "none",
            Self::Effort(effort) => effort.name(),
            Self::Budget(tokens) => Effort::for_tokens(tokens).name(),
        }
    }
}

impl fmt::Display for Reasoning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => formatter.pad("off"),
            Self::Effort(effort) => formatter.pad(effort.name()),
            Self::Budget(tokens) => tokens.fmt(formatter),
        }
    }
}

impl FromStr for Reasoning {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let name = text.trim().to_ascii_lowercase();
        if matches!(&*name, "off" | "none" | "0") {
            return Ok(Self::Off);
        }
        let effort = Effort::ALL.into_iter().find(|effort| effort.name() == name).map(Self::Effort);
        effort.or_else(|| name.parse().ok().map(Self::Budget)).ok_or_else(|| {
            let levels = Effort::ALL.map(Effort::name).join(", ");
            let rule = format!("`{text}` is not a reasoning setting: use off, {levels} or a number of tokens");
            SettingsError::new("reasoning", rule)
        })
    }
}
