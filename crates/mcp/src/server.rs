//! One MCP server: keeping it connected, and its list of tools current.

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use throughline_runtime::Context;
use tokio::{
    select,
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    McpError, McpSettings, Transport,
    endpoint::Identity,
    listing::{self, Listing, Tools},
    names,
    session::{Session, is_sessionless},
    sessions::Sessions,
};

/// Jitter adds up to as much again to each wait.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(15))
    .without_max_times()
    .with_jitter();
/// A server that has stayed up for this long starts its backoff afresh.
const STEADY: Duration = Duration::from_secs(10);
/// A server over HTTP may change, or be replaced, without a word.
const POLL: Duration = Duration::from_secs(30);
/// Keeps a server that announces changes without end from taking a core.
const REST: Duration = Duration::from_millis(100);
/// How long a call's result waits for the change of list that the call has caused.
const CATCH_UP: Duration = Duration::from_secs(2);

/// A connection to an MCP server, which mends itself. Clones share it, and it ends with the last of them.
#[derive(Clone)]
pub struct McpServer {
    shared: Arc<Shared>,
    stop: Arc<DropGuard>,
}

struct Shared {
    name: String,
    sessions: Sessions,
    state: watch::Sender<State>,
    started: Once,
    /// A call has got through, so there is no need to wait out the backoff.
    revived: Notify,
}

#[derive(Default)]
struct State {
    /// It stays while the server is down, so that names keep their meaning.
    listing: Arc<Listing>,
    /// How the last attempt to list the tools went.
    outcome: Option<Result<(), McpError>>,
    /// How many of the announced changes came before that attempt.
    changes_seen: u64,
}

impl McpServer {
    /// Checks the settings. Nothing is run or sent before [`start`](Self::start).
    pub fn new(name: impl Into<String>, settings: McpSettings) -> Result<Self, McpError> {
        let name = name.into();
        if !names::is_server_name(&name) {
            return Err(McpError::new(
                "a server's name must be a letter and up to 31 of A-Z a-z 0-9 _ -, with no `__` and no `_` at its end",
            ));
        }
        let (sessions, state) = (Sessions::new(settings)?, watch::Sender::default());
        let shared = Shared { name, sessions, state, started: Once::new(), revived: Notify::new() };
        Ok(Self { shared: Arc::new(shared), stop: Arc::new(CancellationToken::new().drop_guard()) })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// Connects, and waits for the first list of tools for up to `startup_wait`. A server that is down is logged, and
    /// tried until it is up.
    ///
    /// Await this before the runtime starts, so that the calls which it resumes find their tools.
    pub async fn start(&self) {
        self.shared.started.call_once(|| {
            let (shared, stop) = (self.shared.clone(), self.stop.token().clone());
            tokio::spawn(stop.run_until_cancelled_owned(async move { shared.keep_current().await }));
        });
        let mut state = self.shared.state.subscribe();
        if timeout(self.settings().startup_wait, state.wait_for(|state| state.outcome.is_some())).await.is_err() {
            tracing::warn!(server = self.name(), "an MCP server has not answered yet: going on without its tools");
        }
    }

    /// Lists the tools once. It gives what is amiss with them, or with the settings that name them.
    pub async fn check(&self) -> Result<Vec<String>, McpError> {
        Ok(Listing::default().next(self.shared.fetch().await?.1, self.settings()).warnings)
    }

    /// Ends the sessions and the process, and waits for that for a few seconds at most.
    pub async fn close(&self) {
        self.stop.token().cancel();
        self.shared.sessions.close().await;
    }

    pub(crate) fn settings(&self) -> &McpSettings {
        &self.shared.sessions.settings
    }

    pub(crate) fn listing(&self) -> Arc<Listing> {
        self.shared.state.borrow().listing.clone()
    }

    /// The session for this user's call to `tool`. If the server is down, it is tried at once.
    pub(crate) async fn session(&self, context: &Context, tool: &str) -> Result<Arc<Session>, McpError> {
        let identity = match &self.settings().transport {
            Transport::Http(endpoint) => endpoint.identity(context.user(), context.claims()),
            Transport::Stdio(_) => Identity::new(),
        };
        let (session, is_replacement) = self.shared.sessions.get(&identity).await?;
        if is_replacement || matches!(self.shared.state.borrow().outcome, Some(Err(_))) {
            self.shared.sessions.changes.send_modify(|count| *count += 1);
            self.shared.revived.notify_waiters();
        }
        // A transport makes such headers from the schemas that have passed through it, and a user's has seen none.
        if !identity.is_empty()
            && is_sessionless(&session.peer)
            && self.listing().tools.get(tool).is_some_and(|tool| tool.has_header_arguments)
        {
            listing::fetch(&session, self.settings()).await?;
        }
        Ok(session)
    }

    /// Waits a moment for the changes announced so far to be listed.
    pub(crate) async fn caught_up(&self) {
        let (announced, mut state) = (*self.shared.sessions.changes.borrow(), self.shared.state.subscribe());
        _ = timeout(CATCH_UP, state.wait_for(|state| state.changes_seen >= announced)).await;
    }
}

impl Shared {
    async fn keep_current(self: Arc<Self>) {
        let (mut waits, mut known) = (BACKOFF.build(), None);
        loop {
            let began = Instant::now();
            let cause = self.follow(&mut known).await;
            self.state.send_modify(|state| {
                if state.outcome.replace(Err(cause.clone())) != Some(Err(cause.clone())) {
                    tracing::warn!(server = self.name, %cause, "an MCP server is unavailable, and will be tried again");
                }
            });
            if began.elapsed() > STEADY {
                waits = BACKOFF.build();
            }
            _ = timeout(waits.next().unwrap_or(POLL), self.revived.notified()).await;
        }
    }

    /// Lists the tools whenever they may have changed, until that fails or the session ends.
    async fn follow(self: &Arc<Self>, known: &mut Option<Tools>) -> McpError {
        let mut changes = self.sessions.changes.subscribe();
        loop {
            self.sessions.close_idle();
            let announced = *changes.borrow_and_update();
            let fetched = self.fetch().await;
            if let Ok((_, tools)) = &fetched
                && known.as_ref() != Some(tools)
            {
                self.publish(known.insert(tools.clone()).clone()).await;
            }
            self.state.send_modify(|state| {
                state.changes_seen = announced;
                if fetched.is_ok() && state.outcome.replace(Ok(())) != Some(Ok(())) {
                    tracing::info!(server = self.name, tools = state.listing.tools.len(), "an MCP server is connected");
                }
            });
            let session = match fetched {
                Ok((session, _)) => session,
                Err(cause) => return cause,
            };
            select! {
                biased;
                cause = session.ended() => return cause,
                () = async { _ = tokio::join!(sleep(REST), timeout(POLL, changes.changed())) } => {}
            }
        }
    }

    async fn fetch(&self) -> Result<(Arc<Session>, Tools), McpError> {
        let (session, _) = self.sessions.get(&Identity::new()).await?;
        let tools = listing::fetch(&session, &self.sessions.settings).await?;
        Ok((session, tools))
    }

    async fn publish(self: &Arc<Self>, tools: Tools) {
        let (this, last) = (self.clone(), self.state.borrow().listing.clone());
        let Ok(listing) = tokio::task::spawn_blocking(move || last.next(tools, &this.sessions.settings)).await else {
            return;
        };
        self.state.send_modify(|state| {
            for warning in listing.warnings.iter().filter(|warning| !state.listing.warnings.contains(warning)) {
                tracing::warn!(server = self.name, "MCP: {warning}");
            }
            state.listing = Arc::new(listing);
        });
    }
}
