//! Language models behind one trait: four wire formats, retries, fallback, a scripted model and the chat controller.
//!
//! ```no_run
//! use throughline_model::{ModelSettings, Provider};
//!
//! let mut settings = ModelSettings::new(Provider::OpenAiCompatible, "qwen3");
//! settings.base_url = Some("http://127.0.0.1:8080/v1".into());
//! let model = settings.connect()?;
//! # Ok::<(), throughline_model::SettingsError>(())
//! ```

mod attachments;
mod attempts;
mod controller;
mod error;
mod formats;
mod http;
mod model;
mod provider;
mod reasoning;
mod scripted;
mod settings;
#[cfg(feature = "stand-in")]
pub mod stand_in;
mod telemetry;

pub use self::{
    attachments::FileKind,
    attempts::fallback,
    controller::{ChatController, ChatControllerBuilder, ChatMessage, ChatMessages, ChatRole, ChatState, ChatStatus},
    error::{ModelError, ModelErrorKind},
    http::{http_client, read_body, retry_after},
    model::{IntoChunk, Model, ModelStream},
    provider::Provider,
    reasoning::{Effort, Reasoning},
    scripted::{Script, ScriptedModel},
    settings::{ModelSettings, SettingsError},
};
