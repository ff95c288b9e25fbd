//! What a provider's error means: its kind, and how long to wait.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::ModelErrorKind::{self, *};

/// Causes that providers report under statuses that mean something else. Matched in lower case, in this order.
const SIGNS: &[(ModelErrorKind, &[&str])] = &[
    // OpenRouter's 403 for what a filter has blocked. It quotes the user, whose words may look like any other sign.
    (InvalidRequest, &["flagged_input", "content_policy_violation"]),
    (
        Unauthorized,
        &["api_key_invalid", "api_key_expired", "api key not valid", "invalid_api_key", "incorrect api key"],
    ),
    // OpenRouter's 402 for credit that other requests hold only until they end.
    (RateLimited, &["openrouter_in_flight_budget"]),
    (
        QuotaExhausted,
        &[
            "insufficient_quota",
            "billing_error",
            "billing_not_active",
            "credit balance is too low",
            "credit_balance_exhausted",
            "spend_limit",
            "usage_limit_exceeded",
            "api usage limits",
            "openrouter_key_limit",
            "perdayperproject",
        ],
    ),
    (
        ContextLength,
        &[
            "context_length_exceeded",
            "exceed_context_size",
            "maximum context length",
            "max context length",
            "model's context length",
            "maximum model length",
            "maximum prompt length",
            "reduce the length of the messages",
            "prompt is too long",
            "exceed context limit",
            "exceeds the context window",
            "exceeds the maximum number of tokens",
        ],
    ),
    (NotFound, &["model_not_found", "deploymentnotfound", "not a valid model", "invalid model", "model not exist"]),
    // Groq's 400 for a call that the model got wrong, which another try may not.
    (ServerError, &["tool_use_failed"]),
    // OpenRouter's 404 for a feature that a model lacks, and llama.cpp's 500 for a history that its template refuses.
    (InvalidRequest, &["no endpoints found that", "roles must alternate"]),
    // The 5xx of llama.cpp, Ollama and vLLM for a file that the model cannot read.
    (
        InvalidRequest,
        &["image input is not supported", "failed to load image", "required for image input", "unknown part type"],
    ),
];

/// Where an error starts to repeat the request or the reply. What follows may be the system prompt, and is no sign.
const ECHOES: [&str; 4] = ["'input':", "\"input\":", "input_value=", "\"failed_generation\":"];

/// The status that an error inside a 200 stream stands for, by a part of its type or code.
const IMPLIED_STATUSES: &[(&str, u16)] = &[
    ("overloaded", 503),
    ("rate_limit", 429),
    ("timeout", 408),
    ("authentication", 401),
    ("permission", 403),
    // An image that is too large or not found says nothing of the conversation's length, or of the model.
    ("image", 400),
    ("not_found", 404),
    ("too_large", 413),
    ("invalid", 400),
    ("policy", 400),
    ("data_residency", 400),
];

/// An error body, in any provider's shape.
pub(super) struct Report {
    /// The error in lower case, without what a failed response repeats of the request.
    text: String,
    /// The object with the details, or null if the body is not JSON.
    error: Value,
    pub(super) message: String,
}

impl Report {
    pub(super) fn read(body: &str) -> Self {
        let json: Option<Value> = serde_json::from_str(body).ok();
        let nested = |json: &Value| {
            let places = ["/response/error", "/choices/0/error", "/0/error", "/error"];
            let error = places.iter().find_map(|place| json.pointer(place).filter(|error| error.is_object()));
            error.unwrap_or(json).clone()
        };
        let error = json.as_ref().map(nested).unwrap_or_default();
        let message = [
            "/metadata/raw",
            "/message",
            "/message/detail/0/msg",
            "/error",
            "/detail",
            "/detail/0/msg",
            "/x_groq/error",
            "",
        ]
        .iter()
        .find_map(|place| error.pointer(place)?.as_str())
        .or((json.is_none() && !body.trim_start().starts_with('<')).then_some(body));
        let text = if json.is_some() { error.to_string() } else { body.to_owned() };
        let message = before_echo(message.unwrap_or_default()).to_owned();
        Self { text: before_echo(&text).to_lowercase(), message, error }
    }

    pub(super) fn implied_status(&self) -> u16 {
        let (code, kind) = (&self.error["code"], &self.error["type"]);
        let number = code.as_u64().or_else(|| code.as_str()?.parse().ok()).filter(|code| (400..600).contains(code));
        let names = format!("{code} {kind}").to_lowercase();
        let named = IMPLIED_STATUSES.iter().find(|(name, _)| names.contains(name)).map(|(_, status)| *status);
        number.map(|code| code as u16).or(named).unwrap_or(500)
    }

    pub(super) fn kind(&self, status: u16, path: &str) -> ModelErrorKind {
        let signed = SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| self.text.contains(sign)));
        let message = self.message.to_lowercase();
        let blames_model = ["model", "no endpoints found"].iter().any(|word| message.contains(word))
            && !message.contains(&path.to_lowercase());
        match (status, signed) {
            (401, _) => Unauthorized,
            (400.., Some((kind, _))) => *kind,
            (402, _) => QuotaExhausted,
            (403, _) => Unauthorized,
            (404, _) if blames_model => NotFound,
            (..400 | 404 | 405 | 501, _) => WrongAddress,
            (408 | 504, _) => Timeout,
            (413, _) => ContextLength,
            (429, _) => RateLimited,
            (498 | 503 | 529, _) => Overloaded,
            (500.., _) if message.contains("overloaded") => Overloaded,
            (409 | 500.., _) => ServerError,
            _ => InvalidRequest,
        }
    }

    /// Gemini puts its wait in the body, as in `"30s"`.
    pub(super) fn retry_delay(&self) -> Option<Duration> {
        let delay = self.error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        seconds(delay.strip_suffix('s')?)
    }
}

fn before_echo(text: &str) -> &str {
    &text[..ECHOES.iter().filter_map(|echo| text.find(echo)).min().unwrap_or(text.len())]
}

/// The wait that a response asks for, in seconds or until a date. Webhooks use it too.
#[doc(hidden)]
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until =
        |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let precise = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    precise.or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| until(text))))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
