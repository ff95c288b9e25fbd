//! How to reach a server, and what to allow it.

use std::{collections::BTreeSet, time::Duration};

use crate::{Endpoint, Program};

/// Where a server is.
#[derive(Clone)]
pub enum Transport {
    /// A child process, which all users share.
    Stdio(Program),
    /// Streamable HTTP.
    Http(Endpoint),
}

/// How to reach a server, and what to allow it.
#[derive(Clone)]
#[non_exhaustive]
pub struct McpSettings {
    /// Where it is.
    pub transport: Transport,
    /// The tools that run without approval, by the server's own names for them. There are none by default.
    pub auto_approve: BTreeSet<String>,
    /// The only tools to use, by the same names. By default all are used.
    pub tools: Option<BTreeSet<String>>,
    /// How long a call may take before it is cancelled: 5 minutes by default.
    pub timeout: Duration,
    /// How long [`start`](crate::McpServer::start) waits for the list of tools: 10 seconds by default.
    pub startup_wait: Duration,
    /// The most bytes in one message from the server: 16 MiB by default.
    pub max_message: usize,
}

impl McpSettings {
    /// The defaults.
    pub fn new(transport: Transport) -> Self {
        Self {
            transport,
            auto_approve: BTreeSet::new(),
            tools: None,
            timeout: Duration::from_secs(300),
            startup_wait: Duration::from_secs(10),
            max_message: 16 << 20,
        }
    }

    /// How long a handshake or a listing may take. A program may have to download itself first.
    pub(crate) fn patience(&self) -> Duration {
        self.startup_wait.max(Duration::from_secs(30))
    }
}
