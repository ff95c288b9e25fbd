//! A server's sessions: one for each identity, opened when it is needed.
//!
//! A server may keep state in a session, and may tie it to whoever opened it. So users who are named to the server
//! never share one, and every request in a session, a cancellation too, carries the same headers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use parking_lot::Mutex;
use reqwest::Client;
use rmcp::{model::ProtocolVersion, service::ClientLifecycleMode};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use crate::{
    McpError, McpSettings, Transport,
    endpoint::Identity,
    session::{FailedHandshake, Session},
};

/// Each holds a socket. Past this, the one that has been unused for longest is closed once its calls are done.
const MAX_SESSIONS: usize = 256;
const MAX_IDLE: Duration = Duration::from_secs(600);

pub(crate) struct Sessions {
    pub(crate) settings: McpSettings,
    /// Counts the reasons to list the tools again.
    pub(crate) changes: watch::Sender<u64>,
    client: Option<Client>,
    /// With each one's last use. It is `None` once closed.
    slots: Mutex<Option<HashMap<Identity, (Instant, Slot)>>>,
}

/// The last attempt to open a session, and when it ended.
type Slot = Arc<tokio::sync::Mutex<Option<(Instant, Result<Arc<Session>, McpError>)>>>;

impl Sessions {
    pub(crate) fn new(settings: McpSettings) -> Result<Self, McpError> {
        let client = match &settings.transport {
            Transport::Http(endpoint) => Some(endpoint.client(&settings)?),
            Transport::Stdio(_) => None,
        };
        Ok(Self { settings, changes: watch::Sender::new(0), client, slots: Mutex::new(Some(HashMap::new())) })
    }

    /// A session that works, and whether it replaces one that did not.
    pub(crate) async fn get(&self, identity: &Identity) -> Result<(Arc<Session>, bool), McpError> {
        let (asked, slot) = (Instant::now(), self.slot(identity)?);
        let last = slot.lock().await.clone();
        if let Some((_, Ok(session))) = &last
            && !session.peer.is_transport_closed()
            && (self.client.is_none() || session.answers().await)
        {
            return Ok((session.clone(), false));
        }
        let mut slot = slot.lock().await;
        // Those who wait together share one attempt.
        if let Some((_, outcome)) = slot.as_ref().filter(|(ended, _)| *ended > asked) {
            return outcome.clone().map(|session| (session, false));
        }
        let patience = self.settings.patience();
        let outcome = timeout(patience, self.open(identity)).await;
        let outcome = outcome.unwrap_or_else(|_| Err(McpError(format!("it did not answer within {patience:?}"))));
        slot.insert((Instant::now(), outcome.map(Arc::new))).1.clone().map(|session| (session, last.is_some()))
    }

    fn slot(&self, identity: &Identity) -> Result<Slot, McpError> {
        let mut slots = self.slots.lock();
        let slots = slots.as_mut().ok_or_else(|| McpError::new("the connection has been closed"))?;
        let slot = slots.remove(identity).map(|(_, slot)| slot).unwrap_or_default();
        if slots.len() >= MAX_SESSIONS {
            let oldest = slots.iter().filter(|(identity, _)| !identity.is_empty()).min_by_key(|(_, (used, _))| *used);
            oldest.map(|(identity, _)| identity.clone()).and_then(|identity| slots.remove(&identity));
        }
        slots.insert(identity.clone(), (Instant::now(), slot.clone()));
        Ok(slot)
    }

    /// Most servers take `initialize`, and some of those stall or die on what is newer. So that is tried second.
    async fn open(&self, identity: &Identity) -> Result<Session, McpError> {
        match self.shake_hands(identity, ClientLifecycleMode::Initialize).await {
            Err(FailedHandshake { cause, was_declined: true }) => {
                let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
                self.shake_hands(identity, newer).await.map_err(|_| cause)
            }
            outcome => outcome.map_err(|failed| failed.cause),
        }
    }

    async fn shake_hands(&self, identity: &Identity, kind: ClientLifecycleMode) -> Result<Session, FailedHandshake> {
        let (changes, max_message) = (self.changes.clone(), self.settings.max_message);
        match &self.settings.transport {
            Transport::Stdio(program) => {
                let (process, pipes) =
                    program.spawn().map_err(|cause| FailedHandshake { cause, was_declined: false })?;
                Session::open(pipes.with_max_line_length(max_message), Some(process), kind, changes).await
            }
            Transport::Http(endpoint) => {
                let client = self.client.clone().expect("an endpoint has a client");
                Session::open(endpoint.transport(client, identity, max_message), None, kind, changes).await
            }
        }
    }

    pub(crate) fn close_idle(&self) {
        if let Some(slots) = &mut *self.slots.lock() {
            slots.retain(|identity, (used, _)| identity.is_empty() || used.elapsed() < MAX_IDLE);
        }
    }

    pub(crate) async fn close(&self) {
        let slots = self.slots.lock().take().unwrap_or_default();
        let open = Vec::from_iter(slots.values().filter_map(|(_, slot)| slot.try_lock().ok()?.take()?.1.ok()));
        join_all(open.iter().map(|session| session.close())).await;
    }
}
