//! A chat in the terminal: `cargo run -p terminal-chat -- openai-compatible:qwen3 http://127.0.0.1:8080/v1`

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::Context;
use clap::Parser;
use futures_util::StreamExt;
use throughline_model::{ChatController, ChatStatus, ModelSettings, Provider};
use tokio::sync::mpsc;

/// Chats with a model. `/retry` asks again. Ctrl-C stops a reply, or leaves if there is none.
#[derive(Parser)]
struct Arguments {
    /// PROVIDER:NAME. The key comes from the provider's usual variable.
    model: String,
    /// The API's address, if it is not the provider's own.
    base_url: Option<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Arguments { model, base_url } = Arguments::parse();
    let (provider, name) = model.split_once(':').context("name the model as PROVIDER:NAME")?;
    let provider: Provider = provider.parse()?;
    let settings =
        ModelSettings { base_url, api_key: provider.key_from_environment(), ..ModelSettings::new(provider, name) };
    let chat = ChatController::new(settings.connect()?);

    let mut lines = input_lines();
    loop {
        show("> ")?;
        let line = tokio::select! {
            line = lines.recv() => line.transpose()?,
            _ = tokio::signal::ctrl_c() => None,
        };
        match line.as_deref().map(str::trim) {
            None => return Ok(show("\n")?),
            Some("/retry") => chat.retry_last(),
            Some(text) => chat.send(text),
        }
        if chat.state().status.is_busy() {
            show_reply(&chat).await?;
        }
    }
}

async fn show_reply(chat: &ChatController) -> anyhow::Result<()> {
    let (mut states, mut shown) = (chat.states(), Arc::<str>::default());
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    let mut is_stopped = false;
    loop {
        let state = tokio::select! {
            _ = &mut interrupt, if !is_stopped => {
                is_stopped = true;
                chat.cancel();
                continue;
            }
            state = states.next() => state.context("the chat has ended")?,
        };
        let text = &state.messages.last().context("a reply is the last message")?.content;
        match text.strip_prefix(&*shown) {
            Some(more) => show(more)?,
            None => show(&format!("\n[starting again]\n{text}"))?,
        }
        shown = text.clone();
        match (state.status, state.error) {
            (_, Some(error)) => return Ok(show(&format!("\n[{error}]\n"))?),
            (ChatStatus::Cancelled, _) => return Ok(show("\n[stopped]\n")?),
            (ChatStatus::Idle, _) => return Ok(show("\n")?),
            _ => {}
        }
    }
}

/// Control characters are left out, so that a model cannot give orders to the terminal.
fn show(text: &str) -> io::Result<()> {
    let plain = text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "");
    io::stdout().write_all(plain.as_bytes())?;
    io::stdout().flush()
}

/// Reads on a thread of its own, because a read of the terminal cannot be cancelled.
fn input_lines() -> mpsc::Receiver<io::Result<String>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || io::stdin().lines().try_for_each(|line| sender.blocking_send(line)));
    lines
}
