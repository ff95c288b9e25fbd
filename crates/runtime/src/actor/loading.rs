//! Reading more of the log than waking a conversation did.

use throughline_core::{Input, MessageId, Position, Record, Refusal, RefusalCode, Step};
use throughline_store::StoreError;

use super::Actor;
use crate::{history, runtime::store_refusal};

impl Actor<'_> {
    /// A call that the loaded messages do not have may be an old one, which gets another refusal.
    pub(super) async fn decide_knowing_all_calls(&mut self, input: Input) -> Result<Step, Refusal> {
        let again = (self.conversation.loaded_from() > 0).then(|| input.clone());
        match (self.decide(input), again) {
            (Err(refusal), Some(input)) if refusal.code == RefusalCode::UnknownCall => {
                self.load_from(0).await.map_err(store_refusal)?;
                self.decide(input)
            }
            (decided, _) => decided,
        }
    }

    /// Reads what the model will need after this step: all of the log, unless a middleware says less.
    pub(super) async fn load_for_model(&mut self, step: &Step) -> Result<(), StoreError> {
        if self.conversation.loaded_from() == 0 || !step.head.unfinished {
            return Ok(());
        }
        if let Some(oldest) = self.oldest_needed(step) {
            let is_loaded =
                |actor: &Self| actor.conversation.transcript().messages().any(|message| message.id == oldest);
            if !is_loaded(self)
                && let Some(found) = self.home.shared.store.find_message(&self.home.key.user, &oldest).await?
            {
                self.load_from(found.position.min(self.conversation.loaded_from())).await?;
            }
            if is_loaded(self) {
                return Ok(());
            }
        }
        self.load_from(0).await
    }

    fn oldest_needed(&self, step: &Step) -> Option<MessageId> {
        let started = step.records.iter().rev().find_map(|record| match record {
            Record::RunStarted { run, .. } => Some(run),
            _ => None,
        });
        let agent = self.home.shared.agents.get(&started.or(self.conversation.latest_run())?.agent)?;
        agent.middleware.iter().find_map(|one| one.oldest_needed(self.conversation.middleware_state(one.name())?))
    }

    async fn load_from(&mut self, start: Position) -> Result<(), StoreError> {
        let transcript =
            history::transcript(&*self.home.shared.store, &self.home.key, start..self.conversation.length()).await?;
        self.conversation.set_transcript(start, transcript);
        Ok(())
    }
}
