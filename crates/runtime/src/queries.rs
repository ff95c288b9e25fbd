//! Reading conversations from the store, without waking them.

use std::sync::Arc;

use throughline_core::{
    ConversationId, ConversationPage, ListConversations, ListMessages, Message, MessageId, MessagePage, Position,
    Refusal, RefusalCode, page_size, read_page, read_shown_version,
};

use crate::{Caller, Runtime, actor::unknown_conversation, history::StoredLog, runtime::store_refusal};

impl Runtime {
    /// A page of the caller's conversations, newest first.
    pub async fn conversations(&self, caller: &Caller, query: ListConversations) -> Result<ConversationPage, Refusal> {
        let limit = page_size(query.limit)?;
        let after = query.cursor.as_deref().filter(|cursor| !cursor.is_empty()).map(parse_cursor).transpose()?;
        let mut conversations = self.0.store.list(&caller.user, after, limit + 1).await.map_err(store_refusal)?;
        let has_more = conversations.len() > limit;
        conversations.truncate(limit);
        let cursor = conversations.last().filter(|_| has_more).map(|last| format!("{}-{}", last.updated_at, last.id));
        Ok(ConversationPage { conversations, cursor })
    }

    /// A page of a conversation's messages, oldest first.
    pub async fn messages(
        &self,
        caller: &Caller,
        id: &ConversationId,
        query: ListMessages,
    ) -> Result<MessagePage, Refusal> {
        let (store, key, limit) = (&*self.0.store, caller.key(id), page_size(query.limit)?);
        let length = self.length(caller, id).await?;
        let before = query.before.as_ref().filter(|message| !message.is_empty());
        let page = read_page(&StoredLog { store, key: &key }, length, before, limit).await.map_err(store_refusal)?;
        page.ok_or_else(|| RefusalCode::UnknownMessage.because("`before` is not a message on the current branch"))
    }

    /// The version of a message that is on the current branch, if one is. It comes without its `versions`.
    pub async fn shown_version(
        &self,
        caller: &Caller,
        id: &ConversationId,
        message: &MessageId,
    ) -> Result<Option<Arc<Message>>, Refusal> {
        let log = StoredLog { store: &*self.0.store, key: &caller.key(id) };
        read_shown_version(&log, self.length(caller, id).await?, message).await.map_err(store_refusal)
    }

    /// The length of a conversation that exists.
    pub(crate) async fn length(&self, caller: &Caller, id: &ConversationId) -> Result<Position, Refusal> {
        let length = self.0.store.length(&caller.key(id)).await.map_err(store_refusal)?;
        (length > 0).then_some(length).ok_or_else(unknown_conversation)
    }
}

fn parse_cursor(cursor: &str) -> Result<(u64, ConversationId), Refusal> {
    let parsed = cursor.split_once('-').and_then(|(time, id)| Some((time.parse().ok()?, id.into())));
    parsed.ok_or_else(|| RefusalCode::InvalidValue.because("`cursor` is not one that this server gave"))
}
