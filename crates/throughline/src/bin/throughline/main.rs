//! The `throughline` command.

mod backup;
mod check;
mod cli;
mod config;
mod logging;
mod memory;
#[cfg(feature = "cluster")]
mod migrate;
mod prometheus;
mod run;
mod storage;
mod tour;
#[cfg(feature = "otlp")]
mod traces;

use std::{fs::File, io::Write, path::Path, process::ExitCode};

use anyhow::Context;
use clap::Parser;

use self::{
    cli::{Cli, Command},
    config::Config,
};

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    match execute(cli.command.unwrap_or(Command::Serve(cli.serve))).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn execute(command: Command) -> anyhow::Result<()> {
    // A server logs as its config says.
    if !matches!(command, Command::Serve(_)) {
        logging::start(Default::default(), None)?;
    }
    match command {
        Command::Serve(options) => run::serve(options).await,
        Command::Check(setup) => check::check(setup).await,
        #[cfg(feature = "cluster")]
        Command::Migrate { config, from } => migrate::migrate(config.as_deref(), from.as_deref()).await,
        Command::Backup { target, config } => backup::back_up(config.as_deref(), &target),
        Command::Init => init(Path::new(config::DEFAULT_FILE)),
        Command::Token { user, lifetime, config } => {
            // A shell that has the secret should not need the models' keys too.
            let mut keys = Config::load_keys(config.as_deref(), |key| key == "auth")?;
            if keys.has_own_secret() {
                keys = Config::load_keys(config.as_deref(), |key| matches!(key, "auth" | "data_dir" | "cluster"))?;
            }
            println!("{}", keys.auth().await?.sign(&user, lifetime)?);
            Ok(())
        }
    }
}

fn init(path: &Path) -> anyhow::Result<()> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(config::TEMPLATE.as_bytes()));
    written.with_context(|| format!("cannot create {}", path.display()))?;
    println!("Wrote {}.", path.display());
    Ok(())
}
