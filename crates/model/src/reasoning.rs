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
}

impl Reasoning {
    /// The setting for OpenAI's two formats, which have levels and no budgets.
    pub(crate) fn openai_effort(self) -> &'static str {
        match self {
            Self::Off => "none",
            Self::Effort(effort) => effort.name(),
            Self::Budget(..4096) => Effort::Low.name(),
            Self::Budget(..16384) => Effort::Medium.name(),
            Self::Budget(_) => Effort::High.name(),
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
