//! The wire formats, by name.

use std::{fmt, str::FromStr};

use crate::SettingsError;

/// A wire format, and the service that defined it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Provider {
    /// Chat completions, which most hosts and local servers speak.
    OpenAiCompatible,
    /// OpenAI's Responses API.
    OpenAi,
    /// Anthropic's Messages API.
    Anthropic,
    /// Google's Gemini API.
    Gemini,
}

impl Provider {
    /// Every provider.
    pub const ALL: [Self; 4] = [Self::OpenAiCompatible, Self::OpenAi, Self::Anthropic, Self::Gemini];

    /// The environment variables that usually hold its key, in order of preference.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::OpenAiCompatible | Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::Gemini => &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        }
    }

    /// The first of [`key_variables`](Self::key_variables) that is set and not blank.
    pub fn key_from_environment(self) -> Option<String> {
        self.key_variables().iter().filter_map(|name| std::env::var(name).ok()).find(|key| !key.trim().is_empty())
    }

    /// The service's own address. Chat completions has many hosts, and so no default.
    pub(crate) fn default_base_url(self) -> Option<&'static str> {
        match self {
            Self::OpenAiCompatible => None,
            Self::OpenAi => Some("https://api.openai.com/v1"),
            Self::Anthropic => Some("https://api.anthropic.com/v1"),
            Self::Gemini => Some("https://generativelanguage.googleapis.com/v1beta"),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::OpenAiCompatible => "openai-compatible",
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Provider {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        Self::ALL.into_iter().find(|provider| provider.name().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            SettingsError::new("provider", format!("`{text}` is not a provider: use one of {names}"))
        })
    }
}
