//! Setting up and starting a runtime.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use futures_util::FutureExt;
use throughline_core::{ConversationId, Refusal};
use throughline_store::{Store, StoreError};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Agent, AgentError, Caller, Limits, ManualClock, Peers, Runtime, Webhook, actor, cluster, erasure, housekeeping,
    runtime::{Settings, Shared},
    webhooks,
};

/// Sets up a [`Runtime`].
pub struct RuntimeBuilder {
    settings: Settings,
    retention: Option<Duration>,
    store: Arc<dyn Store>,
    peers: Option<Arc<dyn Peers>>,
    agents: Vec<(String, Agent)>,
    webhooks: Vec<(String, Webhook)>,
}

/// Why a runtime did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The named agent is set up wrongly.
    #[error("agent `{0}`: {1}")]
    Agent(String, AgentError),
    /// There are peers, but the store is not one that nodes can share.
    #[error("several nodes need a store that they can share, such as PostgreSQL")]
    UnsharedStore,
    /// The store could not say which runs to resume.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl RuntimeBuilder {
    /// Adds an agent. The one named [`DEFAULT_AGENT`](crate::DEFAULT_AGENT) answers messages that name none.
    pub fn agent(mut self, name: impl Into<String>, agent: Agent) -> Self {
        self.agents.push((name.into(), agent));
        self
    }

    /// Makes this runtime one node of a cluster, whose nodes all have the same store and agents.
    pub fn peers(self, peers: impl Peers) -> Self {
        Self { peers: Some(Arc::new(peers)), ..self }
    }

    /// Adds a webhook. The store keeps its notices under `name`, so that must stay the same from one start to the next.
    pub fn webhook(mut self, name: impl Into<String>, webhook: Webhook) -> Self {
        self.webhooks.push((name.into(), webhook));
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// How long an unused conversation stays in memory: 5 minutes by default.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout;
        self
    }

    /// How long it stays once its user has no connection: 10 seconds by default. `None` leaves it to the idle timeout.
    pub fn viewer_grace(mut self, grace: Option<Duration>) -> Self {
        self.settings.viewer_grace = grace;
        self
    }

    /// Deletes each conversation whose newest message is older than this, unless it is running. None is by default.
    ///
    /// It looks at the start, and then every hour. Shared files and usage stay.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.retention = Some(retention);
        self
    }

    /// Replaces the system clock, for tests.
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.settings.clock = Some(clock);
        self
    }

    /// Has the application pick the agent for each message and retry, public or not, whatever the client names.
    /// `None` leaves the choice as it would have been, and a refusal refuses the command.
    pub fn choose_agent<F>(mut self, choose: impl Fn(Caller, ConversationId) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Option<String>, Refusal>> + Send + 'static,
    {
        self.settings.chooser = Some(Box::new(move |caller, conversation| choose(caller, conversation).boxed()));
        self
    }

    /// Starts the runtime, and resumes the runs that a crash or a shutdown cut short.
    pub async fn start(self) -> Result<Runtime, StartError> {
        let prepare = |(name, agent): (String, Agent)| match agent.prepare(&name) {
            Ok(agent) => Ok((name, Arc::new(agent))),
            Err(error) => Err(StartError::Agent(name, error)),
        };
        let lease = self.store.ownership().map(|ownership| ownership.lease());
        if self.peers.is_some() && lease.is_none() {
            return Err(StartError::UnsharedStore);
        }
        let shared = Arc::new(Shared {
            lease,
            peers: self.peers,
            webhooks: self.webhooks,
            chores: TaskTracker::new(),
            ended: CancellationToken::new(),
            settings: self.settings,
            store: self.store,
            agents: self.agents.into_iter().map(prepare).collect::<Result<_, _>>()?,
            users: Arc::default(),
            actors: TaskTracker::new(),
            draining: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
        });
        if let Some(clock) = &shared.settings.clock {
            clock.readers.lock().push(Arc::downgrade(&shared.users));
        }
        match shared.lease {
            Some(_) => cluster::start(&shared).await,
            None => shared.store.unfinished().await?.iter().for_each(|key| actor::resume(&shared, key)),
        }
        shared.keep_up(housekeeping::tidy(Arc::downgrade(&shared)));
        if let Some(retention) = self.retention {
            shared.keep_up(erasure::enforce_retention(Arc::downgrade(&shared), retention));
        }
        (0..shared.webhooks.len()).for_each(|index| shared.keep_up(webhooks::deliver(shared.clone(), index)));
        Ok(Runtime(shared))
    }
}

impl Runtime {
    /// Begins to set up a runtime on `store`.
    pub fn builder(store: impl Store) -> RuntimeBuilder {
        let settings = Settings {
            limits: Limits::default(),
            idle_timeout: Duration::from_secs(300),
            viewer_grace: Some(Duration::from_secs(10)),
            clock: None,
            chooser: None,
        };
        RuntimeBuilder {
            settings,
            retention: None,
            store: Arc::new(store),
            peers: None,
            agents: Vec::new(),
            webhooks: Vec::new(),
        }
    }
}
