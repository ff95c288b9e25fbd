//! Reading what the state machine needs of the log, before it decides.

use super::{Conversation, Input, Step, state::State};
use crate::{
    CallId, Log, MessageId, Position, Record,
    branch::{Reader, WHOLE},
};

impl Conversation {
    /// Loads a conversation from the newest record of each [slot](Record::slot) and the end of its log, and reads
    /// enough of its transcript for a snapshot.
    ///
    /// `records` begin at `start`, which must be no later than [`Head::resume_from`](super::Head::resume_from).
    pub async fn load<L: Log>(
        log: &L,
        slots: &[Record],
        start: Position,
        records: Vec<Record>,
    ) -> Result<Self, L::Error> {
        let mut state = State::restore(slots, start, &records);
        let mut reader = Reader::new(log, start, records).knowing(state.branching.as_ref());
        let view = reader.view(state.branch(WHOLE), start).await?;
        // The latest run may have added no message, as when a retry fails.
        state.updated_at =
            view.transcript.messages().map(|message| message.created_at).fold(state.updated_at, u64::max);
        // Only the transcript knows a message's versions.
        if let Some(reply) = state.run.as_mut().and_then(|run| run.reply.as_mut())
            && let Some(read) = view.transcript.messages().rfind(|message| message.id == reply.id)
        {
            *reply = read.clone();
        }
        Ok(Self { state, view, routes: Default::default() })
    }

    /// Reads what it takes to [decide](Self::decide) on this input, which for most inputs is nothing.
    pub async fn prepare<L: Log>(&mut self, log: &L, input: &Input) -> Result<(), L::Error> {
        let mut reader = Reader::new(log, 0, Vec::new()).knowing(self.state.branching.as_ref());
        // A call that the loaded messages do not have may be an old one, which gets another refusal.
        if self.view.from > 0 && input.call_id().is_some_and(|id| !self.knows_call(id)) {
            self.view = reader.view(self.state.branch(WHOLE), 0).await?;
        }
        self.routes = self.find_routes(&mut reader, input).await?;
        Ok(())
    }

    /// Reads what the model needs after a step that is yet to be applied: that step's branch, back to `oldest` if
    /// that message is on it.
    pub async fn prepare_model<L: Log>(
        &mut self,
        log: &L,
        step: &Step,
        oldest: Option<&MessageId>,
    ) -> Result<(), L::Error> {
        let cause = step.records.iter().rev().find_map(|record| match record {
            Record::Branched(branching) => Some(&branching.cause),
            _ => None,
        });
        let (view, branch) = match cause.and_then(|cause| self.routes.arrival_mut(cause)) {
            Some(arrival) => (&mut arrival.view, Some(&arrival.branch)),
            None => (&mut self.view, None),
        };
        if view.from == 0 || oldest.is_some_and(|id| view.transcript.messages().any(|message| message.id == *id)) {
            return Ok(());
        }
        let branch = branch.cloned().unwrap_or_else(|| self.state.branch(WHOLE));
        let mut reader = Reader::new(log, 0, Vec::new()).knowing(self.state.branching.as_ref());
        let found = match oldest {
            Some(id) => reader.find_on(&branch, id).await?,
            None => None,
        };
        *view = reader.view(branch, found.map_or(0, |found| found.position)).await?;
        Ok(())
    }

    fn knows_call(&self, id: &CallId) -> bool {
        let is_delegated =
            |run: &super::Run| run.has_response_to(id) || run.delegated_waits().any(|(_, wait)| wait.call_id == *id);
        self.view.transcript.call(id).is_some() || self.state.run.as_ref().is_some_and(is_delegated)
    }
}
