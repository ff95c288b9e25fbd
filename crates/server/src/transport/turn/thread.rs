//! The server's side of a conversation, which is the only history that counts.

use std::sync::Arc;

use throughline_core::{
    ConversationId, Event, ListMessages, Message, MessageId, MessagePage, Refusal, RefusalCode, Role, RunId, Session,
    check_chosen_id,
};
use throughline_runtime::{Caller, Runtime};

use super::ids;
use crate::{Identity, Server, live::Live};

/// How many older messages are read at a time.
const PAGE: u64 = 200;

/// A conversation at one position.
pub(crate) struct Thread {
    pub(super) runtime: Runtime,
    pub(super) caller: Caller,
    pub(super) id: ConversationId,
    /// Empty if the conversation does not exist.
    pub(crate) session: Session,
    /// The `epoch` and `seq` that the session reflects.
    pub(super) position: (u64, u64),
    /// The earlier turn whose reply this request has had written again.
    pub(super) rewriting: Option<MessageId>,
}

impl Thread {
    pub(crate) async fn read(server: &Server, identity: &Identity, id: ConversationId) -> Result<Self, Refusal> {
        let (runtime, caller) = (server.runtime.clone(), identity.caller.clone());
        let mut thread = Self { runtime, caller, id, session: Session::default(), position: (0, 0), rewriting: None };
        thread.refresh().await?;
        Ok(thread)
    }

    /// Subscribes and then reads, so that no event falls between the two. `field` is the protocol's name for the id.
    pub(crate) async fn watch(
        server: &Server,
        identity: &Identity,
        field: &str,
        id: ConversationId,
    ) -> Result<(Self, Live), Refusal> {
        check_chosen_id(field, &id)?;
        let live = Live::new(server, identity, server.runtime.subscribe_to(&identity.caller, &id).await?);
        Ok((Self::read(server, identity, id).await?, live))
    }

    pub(crate) fn exists(&self) -> bool {
        self.position.0 > 0
    }

    pub(crate) fn has_run(&self) -> bool {
        self.session.run.status.is_live()
    }

    /// Where a message is among those that are loaded.
    pub(crate) fn index_of(&self, id: &MessageId) -> Option<usize> {
        self.session.messages.iter().rposition(|message| message.id == *id)
    }

    /// The user's message that opened the current turn, or else the last.
    pub(crate) async fn latest_turn(&mut self) -> Result<Option<MessageId>, Refusal> {
        self.load_until(|thread| latest_opening(&thread.session).is_some()).await?;
        Ok(latest_opening(&self.session).cloned())
    }

    /// Loads older messages until there are `enough`, or no more.
    pub(crate) async fn load_until(&mut self, enough: impl Fn(&Self) -> bool) -> Result<(), Refusal> {
        while self.session.has_more && !enough(self) {
            let page = self.page(self.session.messages.first().map(|oldest| oldest.id.clone()), PAGE).await?;
            self.session.messages.splice(..0, page.messages);
            self.session.has_more = page.has_more;
        }
        Ok(())
    }

    /// Holds only what came before the message that a client knows by this id.
    pub(crate) async fn rewind(&mut self, client_id: &str) -> Result<(), Refusal> {
        let unknown = || RefusalCode::UnknownMessage.because("`before` is not a message of this conversation");
        let before = self.stored(client_id).await?.ok_or_else(unknown)?;
        let page = self.page(Some(before), PAGE).await?;
        self.session = Session { messages: page.messages, has_more: page.has_more, ..Session::default() };
        Ok(())
    }

    /// The user's message on the current branch that a client knows by this id, however old it is.
    pub(crate) async fn find(&mut self, client_id: &str) -> Result<Option<&Arc<Message>>, Refusal> {
        if self.loaded(client_id).is_none()
            && let Some(id) = self.stored(client_id).await?
        {
            self.load_until(|thread| thread.index_of(&id).is_some()).await?;
        }
        Ok(self.loaded(client_id))
    }

    pub(crate) fn queued_run(&self, turn: &MessageId) -> Option<&RunId> {
        self.session.queued.iter().find(|queued| queued.message.id == *turn).map(|queued| &queued.run_id)
    }

    /// Takes a newer state, and keeps the older messages that join up with it. It says whether it goes on from all
    /// that was held, which it does not after a gap or on another branch.
    pub(super) fn replace(&mut self, mut session: Session, position: (u64, u64)) -> bool {
        if self.has_failed_to_rewrite(&session) {
            (session.messages, session.has_more) = (self.session.messages.clone(), self.session.has_more);
        }
        let overlap = session.messages.first().and_then(|oldest| self.index_of(&oldest.id));
        let goes_on =
            self.session.messages.last().is_some_and(|last| session.messages.iter().any(|one| one.id == last.id));
        if let Some(older) = overlap {
            session.messages.splice(..0, self.session.messages.drain(..older));
            session.has_more = self.session.has_more;
        }
        (self.session, self.position) = (session, position);
        overlap.is_some() && goes_on
    }

    /// Such a failure brings the later turns back, and the response is to tell of the failure rather than of them.
    fn has_failed_to_rewrite(&self, newer: &Session) -> bool {
        self.session.run.run_id.as_ref().is_none_or(|run| Some(run) == newer.run.run_id.as_ref())
            && self.rewriting.as_ref().zip(latest_opening(newer)).is_some_and(|(turn, latest)| latest != turn)
    }

    pub(super) async fn refresh(&mut self) -> Result<(), Refusal> {
        match self.runtime.snapshot(&self.caller, &self.id).await {
            Ok(snapshot) => {
                if let Event::Snapshot(session) = snapshot.event {
                    self.replace(*session, (snapshot.epoch, snapshot.seq));
                }
                Ok(())
            }
            Err(refusal) if refusal.code == RefusalCode::UnknownConversation && !self.exists() => Ok(()),
            Err(refusal) => Err(refusal),
        }
    }

    pub(crate) async fn load_turn(&mut self, turn: &MessageId) -> Result<(), Refusal> {
        self.load_until(|thread| thread.index_of(turn).is_some() || thread.queued_run(turn).is_some()).await
    }

    pub(super) async fn refresh_to(&mut self, turn: &MessageId) -> Result<(), Refusal> {
        self.refresh().await?;
        self.load_turn(turn).await
    }

    fn loaded(&self, client_id: &str) -> Option<&Arc<Message>> {
        let mut all = self.session.messages.iter().chain(self.session.queued.iter().map(|queued| &queued.message));
        all.rfind(|message| message.role == Role::User && ids::shown_id(message) == client_id)
    }

    /// A client keeps a message's id through its edits. One that came by another transport is known by its own id.
    async fn stored(&self, client_id: &str) -> Result<Option<MessageId>, Refusal> {
        if !self.session.has_more && self.session.messages.iter().all(|message| message.versions.is_none()) {
            return Ok(self.loaded(client_id).map(|message| message.id.clone()));
        }
        for id in [ids::stored_id(&self.id, client_id), client_id.into()] {
            match self.runtime.shown_version(&self.caller, &self.id, &id).await? {
                Some(shown) if ids::shown_id(&shown) == client_id => return Ok(Some(shown.id.clone())),
                Some(_) => {
                    let stale = "the conversation has gone on from another version of this message: load it again";
                    return Err(RefusalCode::WrongState.because(stale));
                }
                None => {}
            }
        }
        Ok(None)
    }

    async fn page(&self, before: Option<MessageId>, limit: u64) -> Result<MessagePage, Refusal> {
        self.runtime.messages(&self.caller, &self.id, ListMessages { before, limit: Some(limit) }).await
    }
}

/// The newest user's message among those that are loaded.
pub(super) fn latest_opening(session: &Session) -> Option<&MessageId> {
    session.messages.iter().rfind(|message| message.role == Role::User).map(|opening| &opening.id)
}
