//! The program as a user runs it, against a stand-in.

#![cfg(unix)]

use std::{process::Stdio, time::Duration};

use throughline_model::{
    Provider,
    stand_in::{KEY, SeenMessage, StandIn},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

struct Terminal(Child);

impl Terminal {
    fn start(mut command: Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap())
    }

    async fn enter(&mut self, line: &str) {
        self.0.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    async fn shows(&mut self, expected: &str) {
        let mut shown = vec![0; expected.len()];
        let read = self.0.stdout.as_mut().unwrap().read_exact(&mut shown);
        tokio::time::timeout(Duration::from_secs(20), read).await.unwrap().unwrap();
        assert_eq!(String::from_utf8_lossy(&shown), expected);
    }

    async fn press_ctrl_c(&self) {
        let kill = format!("kill -INT {}", self.0.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }
}

#[tokio::test]
async fn a_reply_streams_stops_on_ctrl_c_and_can_be_retried() {
    let model = StandIn::start(Provider::Anthropic).await;
    let mut command = Command::new(env!("CARGO_BIN_EXE_terminal-chat"));
    command.args(["anthropic:stand-in", &model.base_url()]).env("ANTHROPIC_API_KEY", KEY);
    let proxy = StandIn::start(Provider::Anthropic).await;
    command.env("HTTP_PROXY", proxy.base_url()).env_remove("NO_PROXY").env_remove("no_proxy");
    let mut terminal = Terminal::start(command);

    terminal.enter("count").await;
    let mut counting = model.next().await;
    counting.text("One\u{1b}, two");
    terminal.shows("> One, two").await;
    terminal.press_ctrl_c().await;
    terminal.shows("\n[stopped]\n> ").await;
    counting.closed().await;

    terminal.enter("go on").await;
    let mut refused = model.next().await;
    assert!(matches!(&refused.request.messages[1], SeenMessage::Assistant { text, .. } if text.ends_with("two")));
    refused.refuse(401, "");
    terminal.shows("\n[The model's provider rejected the API key (HTTP 401).]\n> ").await;

    terminal.enter("/retry").await;
    let mut overloaded = model.next().await;
    overloaded.text("Four");
    terminal.shows("Four").await;
    overloaded.overload();
    model.next().await.text("Three").finish();
    terminal.shows("\n[starting again]\nThree\n> ").await;

    terminal.0.stdin.take();
    assert!(terminal.0.wait().await.unwrap().success());
    assert_eq!(proxy.connection_count(), 0, "loopback does not go through a proxy");
}

#[tokio::test]
async fn plain_http_to_another_host_needs_no_tls_roots() {
    // The stand-in is the proxy, so the name is never looked up.
    let proxy = StandIn::start(Provider::Anthropic).await;
    let mut command = Command::new(env!("CARGO_BIN_EXE_terminal-chat"));
    command.args(["anthropic:stand-in", "http://model.invalid/v1"]).env_clear();
    command.envs([("ANTHROPIC_API_KEY", KEY), ("HTTP_PROXY", &proxy.base_url()), ("SSL_CERT_FILE", "/dev/null")]);
    let mut terminal = Terminal::start(command);

    terminal.enter("hi").await;
    proxy.next().await.text("Hello").finish();
    terminal.shows("> Hello\n> ").await;
}
