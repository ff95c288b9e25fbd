//! `throughline serve`.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::Context;
use throughline::{Server, ServerOptions};
use tokio::net::{TcpListener, TcpSocket, lookup_host};

use crate::{cli::ServeOptions, config::Config, logging, memory, prometheus, storage, tour};

const SIGN_IN_USER: &str = "local";
const SIGN_IN_LIFETIME: Duration = Duration::from_hours(7 * 24);
/// After a restart, every client reconnects at once.
const BACKLOG: u32 = 4096;

pub(crate) async fn serve(options: ServeOptions) -> anyhow::Result<()> {
    let config = Config::load(options.setup.config.as_deref())?;
    #[cfg(feature = "otlp")]
    let traces = config.collector().map(crate::traces::Traces::start).transpose()?;
    let export = cfg_select! {
        feature = "otlp" => traces.as_ref().map(crate::traces::Traces::export),
        _ => None,
    };
    logging::start(config.log_format(), export)?;
    let models = config.models(options.setup.model())?;
    let (agents, auth) = (config.agents(&models)?, config.auth().await?);
    let webhooks = config.webhooks()?;
    let server_options = ServerOptions { tour: models.is_empty(), ..config.server_options() };
    let sign_in = config.has_own_secret().then(|| auth.sign(SIGN_IN_USER, SIGN_IN_LIFETIME)).transpose()?;

    // Each connection and each model call holds a descriptor, and shells commonly allow 1,024.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    // All that can fail comes before the runtime starts, since that resumes runs.
    let address = options.listen.as_deref().unwrap_or(config.listen());
    let listener = listen(address).await.with_context(|| format!("cannot listen on {address}"))?;
    if let Some(address) = config.metrics_address() {
        prometheus::start(listen(address).await.with_context(|| format!("cannot listen on {address} for metrics"))?)?;
    }
    #[cfg(feature = "mcp")]
    config.start_mcp().await?;
    let builder = config.tune(storage::open(&config).await?);
    let builder = webhooks.into_iter().fold(builder, |builder, (name, webhook)| builder.webhook(name, webhook));
    let mut signals = Signals::new()?;
    let runtime = agents.into_iter().fold(builder, |builder, (name, agent)| builder.agent(name, agent)).start().await?;

    memory::keep_releasing();
    _ = greet(listener.local_addr()?, sign_in, server_options.tour);
    let routes =
        Server::new(runtime.clone(), auth).options(server_options).into_router().merge(throughline::chat_page());
    let shutdown = async {
        signals.next().await;
        tracing::info!("shutting down: unfinished runs go on at the next start, or on another node");
        tokio::select! {
            () = runtime.shutdown(config.shutdown_grace()) => {}
            () = signals.next() => {}
        }
    };
    throughline::serve(listener, routes, shutdown).await;
    #[cfg(feature = "mcp")]
    config.close_mcp().await;
    Ok(())
}

async fn listen(address: &str) -> io::Result<TcpListener> {
    let address = lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// It is one write, whose failure is no reason to stop: a reader may take its first line and leave.
fn greet(mut address: SocketAddr, token: Option<String>, is_tour: bool) -> io::Result<()> {
    let mut greeting = format!("Listening on http://{address}\n");
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    greeting.extend(token.map(|token| format!("\nSign in: http://{address}/#token={token}\n")));
    greeting.extend(is_tour.then(|| format!("\n{}\n\n{}\n", tour::NOTICE, tour::COMMANDS)));
    io::stdout().write_all(greeting.as_bytes())
}

/// Ctrl-C, and what a service manager sends.
struct Signals {
    #[cfg(unix)]
    sources: [tokio::signal::unix::Signal; 2],
    #[cfg(windows)]
    sources: [tokio::signal::windows::CtrlC; 1],
}

impl Signals {
    fn new() -> io::Result<Self> {
        #[cfg(unix)]
        let sources = {
            use tokio::signal::unix::{SignalKind, signal};
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
        };
        #[cfg(windows)]
        let sources = [tokio::signal::windows::ctrl_c()?];
        Ok(Self { sources })
    }

    async fn next(&mut self) {
        futures_util::future::select_all(self.sources.iter_mut().map(|source| Box::pin(source.recv()))).await;
    }
}
