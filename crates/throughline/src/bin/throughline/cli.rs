//! The command line.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand};
use throughline::model::{ModelSettings, Provider};

/// Real-time agent chat that survives reloads, restarts and crashes. With no command, it serves.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) serve: ServeOptions,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the server and the chat page
    Serve(ServeOptions),
    /// Print a token for a user
    Token {
        /// The user's id
        #[arg(long, value_name = "ID")]
        user: String,
        /// How long the token lasts
        #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = crate::config::parse_duration)]
        lifetime: Duration,
        /// The config file [default: ./throughline.toml, if there is one]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Write a commented throughline.toml
    Init,
    /// Validate the config, and try the store, the identity provider and each model
    Check(Setup),
    /// Write a verified copy of the SQLite store, beside a running server too
    Backup {
        /// A new file, or a directory in which to make one that is named for the time
        #[arg(value_name = "FILE-or-DIR")]
        target: PathBuf,
        /// The config file [default: ./throughline.toml, if there is one]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Copy the SQLite store into the config's PostgreSQL, and verify the copy
    #[cfg(feature = "cluster")]
    Migrate {
        /// The config file [default: ./throughline.toml]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// The SQLite store's directory [default: the config's data_dir]
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
    },
}

#[derive(Args)]
pub(crate) struct ServeOptions {
    #[command(flatten)]
    pub(crate) setup: Setup,
    /// The address to listen on [default: 127.0.0.1:7070]
    #[arg(long, value_name = "ADDR")]
    pub(crate) listen: Option<String>,
}

#[derive(Args)]
pub(crate) struct Setup {
    /// The config file [default: ./throughline.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// The default agent's model. The provider is openai, anthropic, gemini or openai-compatible, and the key comes
    /// from its usual variable, such as OPENAI_API_KEY
    #[arg(long, value_name = "PROVIDER:NAME", value_parser = parse_model)]
    model: Option<(Provider, String)>,
    /// Where that model is served, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
}

impl Setup {
    /// The model that the command line names.
    pub(crate) fn model(&self) -> Option<ModelSettings> {
        let (provider, name) = self.model.clone()?;
        let mut settings = ModelSettings::new(provider, name);
        (settings.base_url, settings.api_key) = (self.base_url.clone(), provider.key_from_environment());
        Some(settings)
    }
}

/// Only the first colon divides, since names such as `llama3:8b` have their own.
fn parse_model(text: &str) -> Result<(Provider, String), String> {
    let (provider, name) = text.split_once(':').ok_or("write it as provider:name, such as openai:gpt-5")?;
    Ok((provider.parse::<Provider>().map_err(|error| error.to_string())?, name.into()))
}
