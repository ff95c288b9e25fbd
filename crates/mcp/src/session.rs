//! One connection to a server, from its handshake to its end.

use std::{future::pending, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation, ProtocolVersion, SubscriptionFilter,
    },
    service::{
        ClientCacheConfig, ClientLifecycleMode, PeerRequestOptions, RunningService, serve_client_with_lifecycle_and_ct,
    },
    transport::Transport,
};
use tokio::{
    select,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{McpError, fault::was_declined, listener::Listener, program::Process};

const PING_TIMEOUT: Duration = Duration::from_secs(5);
/// What a process wrote just before it ended is still in the pipe.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// It ends when it is dropped.
pub(crate) struct Session {
    pub(crate) peer: Peer<RoleClient>,
    ended: Shared<BoxFuture<'static, McpError>>,
    stop: DropGuard,
}

pub(crate) struct FailedHandshake {
    pub(crate) cause: McpError,
    pub(crate) was_declined: bool,
}

impl Session {
    pub(crate) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        process: Option<Process>,
        lifecycle: ClientLifecycleMode,
        changes: watch::Sender<u64>,
    ) -> Result<Self, FailedHandshake> {
        let client = Implementation::new("throughline", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), client)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let stop = CancellationToken::new();
        match serve_client_with_lifecycle_and_ct(client, Listener::new(transport, changes), lifecycle, stop.clone())
            .await
        {
            Ok(service) => {
                let peer = service.peer().clone();
                let ended = tokio::spawn(attend(service, process)).map(|end| end.unwrap_or_else(McpError::new));
                let session = Self { peer, ended: ended.boxed().shared(), stop: stop.drop_guard() };
                session.peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
                Ok(session)
            }
            Err(error) => {
                let was_declined = was_declined(&error);
                let exit = match process {
                    Some(process) => process.end().await.filter(|_| !was_declined),
                    None => None,
                };
                Err(FailedHandshake { cause: exit.unwrap_or_else(|| McpError::of_handshake(&error)), was_declined })
            }
        }
    }

    /// Whether the server still knows this session. Asking first means that no call ever has to be sent again.
    pub(crate) async fn answers(&self) -> bool {
        if is_sessionless(&self.peer) {
            return true;
        }
        let ping = ClientRequest::PingRequest(Default::default());
        let Ok(handle) = self.peer.send_request_with_option(ping, PeerRequestOptions::with_timeout(PING_TIMEOUT)).await
        else {
            return false;
        };
        match handle.await_response().await {
            Err(ServiceError::McpError(error)) => error.code == ErrorCode::METHOD_NOT_FOUND,
            answer => answer.is_ok(),
        }
    }

    /// Resolves, with the cause, once the session and any process are gone.
    pub(crate) async fn ended(&self) -> McpError {
        self.ended.clone().await
    }

    pub(crate) async fn close(&self) {
        self.stop.token().cancel();
        _ = timeout(Duration::from_millis(2500), self.ended()).await;
    }
}

/// From version 2026-07-28, each request stands alone, and there is no ping.
pub(crate) fn is_sessionless(peer: &Peer<RoleClient>) -> bool {
    peer.peer_info().is_some_and(|server| !server.protocol_version.has_initialize())
}

async fn attend(service: RunningService<RoleClient, ClientConfig>, mut process: Option<Process>) -> McpError {
    let subscription = subscribe(service.peer().clone());
    // A process that it has started may hold its output open.
    let exited = async {
        match &mut process {
            Some(process) => process.exited().then(|()| sleep(LAST_WORDS)).await,
            None => pending().await,
        }
    };
    select! {
        _ = service.waiting() => {}
        () = exited => {}
        () = subscription.then(|()| pending()) => {}
    }
    let exit = match process {
        Some(process) => process.end().await,
        None => None,
    };
    exit.unwrap_or_else(|| McpError::new("the connection broke"))
}

/// A server without sessions tells of changes only if it is asked to.
async fn subscribe(peer: Peer<RoleClient>) {
    if is_sessionless(&peer)
        && let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
    {
        // The listener has seen each of these already.
        while let Ok(Some(_)) = changes.next().await {}
    }
}
