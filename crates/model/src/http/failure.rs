//! Turns whatever went wrong into an error that names the cause.

use std::error::Error;

use reqwest::StatusCode;
use serde_json::Value;

use super::{endpoint::Endpoint, report::Report};
use crate::{ModelError, ModelErrorKind::*};

impl Endpoint {
    /// The error for a whole response that is not a reply.
    pub(super) fn refusal(&self, status: StatusCode, body: &str) -> ModelError {
        if !status.is_success() {
            return self.explain(&Report::read(body), status.as_u16(), &format!(" (HTTP {})", status.as_u16()));
        }
        match serde_json::from_str::<Value>(body) {
            Ok(json) if !json["error"].is_null() => self.reported(body),
            Ok(_) => self.not_a_stream("plain JSON"),
            Err(_) if body.trim_start().starts_with('<') => self.not_a_stream("an HTML page"),
            Err(_) => self.not_a_stream("a document"),
        }
    }

    /// The error that the provider sent under a 200 status.
    pub(super) fn reported(&self, event: &str) -> ModelError {
        let report = Report::read(event);
        self.explain(&report, report.implied_status(), "")
    }

    pub(super) fn not_a_stream(&self, what: &str) -> ModelError {
        let address = self.address();
        let message = format!("The model's address, {address}, gave {what}, not an event stream. Check the base URL.");
        ModelError::new(WrongAddress, message)
    }

    /// The error for a request that got no response.
    pub(super) fn unanswered(&self, error: &reqwest::Error) -> ModelError {
        // The outer error prints the whole URL, and the innermost says what happened.
        let cause = std::iter::successors(error.source(), |&error| error.source()).last();
        let cause = self.secrets.quote(&cause.map_or_else(|| "no response".into(), ToString::to_string));
        ModelError::new(Unreachable, format!("The model's address, {}, could not be reached: {cause}.", self.address()))
    }

    fn explain(&self, report: &Report, status: u16, status_note: &str) -> ModelError {
        let (kind, name, address) = (report.kind(status, self.url.path()), &self.settings.name, self.address());
        let cause = match kind {
            Unauthorized if status == 403 => {
                "The model's provider denied access; check the API key and its permissions".into()
            }
            Unauthorized if self.settings.api_key.is_none() => "The model's provider needs an API key".into(),
            Unauthorized => "The model's provider rejected the API key".into(),
            NotFound => format!("The provider has no model named `{name}`"),
            WrongAddress if status < 400 => {
                format!("The model's address, {address}, redirects; set the base URL to the final one")
            }
            WrongAddress => {
                format!("The model's address, {address}, has no {} API; check the base URL", self.settings.provider)
            }
            RateLimited => "The model's provider is limiting the rate of requests".into(),
            QuotaExhausted => "The credit or quota at the model's provider is used up".into(),
            Overloaded => "The model is overloaded".into(),
            Timeout => "The model's provider timed out".into(),
            ContextLength => "The conversation is too long for the model".into(),
            InvalidRequest => "The model's provider refused the request".into(),
            _ => "The model's provider had an error".into(),
        };
        // What is said about a bad key tends to quote a part of it, in ways that cannot all be recognised.
        let quote =
            if kind == Unauthorized && status != 403 { String::new() } else { self.secrets.quote(&report.message) };
        let adds_nothing = cause.to_lowercase().contains(quote.trim_end_matches('.').to_lowercase().as_str());
        let message =
            if adds_nothing { format!("{cause}{status_note}.") } else { format!("{cause}{status_note}: {quote}") };
        ModelError { kind, message, retry_after: report.retry_delay() }
    }
}
