//! Carrying out the commands in an actor's mailbox.

use std::sync::Arc;

use throughline_core::{Event, Input, JsonObject, MessageId, Refusal, RefusalCode, RunSpec, Submission};
use throughline_store::{CommandId, StoreError};
use tokio::time::Instant;

use super::{Actor, Command, Exit, NewRun, Sending, Standing, Work, commit::Cause, unknown_conversation};
use crate::{
    Context,
    agent::ReadyAgent,
    cluster::{Hold, moved},
    runtime::{shutting_down, store_away, store_refusal},
};

impl Actor<'_> {
    pub(super) async fn handle(&mut self, command: Command) {
        let (command, forwarded) = command.unwrapped();
        if self.home.shared.lease.is_some() {
            self.heed_cluster();
        }
        if let Err(refusal) = self.admit(&command) {
            return command.refuse(refusal);
        }
        if !matches!(command, Command::Nudge) {
            self.timers.last_used = Instant::now();
        }
        let cause = Cause { forwarded, ..Cause::default() };
        match command {
            Command::Send(sending, answer) => _ = answer.send(self.send(*sending, cause).await),
            Command::Retry(run, reply, answer) => _ = answer.send(self.retry(run, reply, cause).await),
            Command::Input(input, answer) => _ = answer.send(self.command(input, cause).await),
            Command::Permit(claims, input, answer) => _ = answer.send(self.permit(&claims, input, cause).await),
            Command::Delete(answer) => _ = answer.send(self.delete(forwarded).await),
            Command::Expire(before, answer) => _ = answer.send(self.expire(before, forwarded).await),
            Command::Forwarded(..) => unreachable!("a command is wrapped only once"),
            Command::Wake(answer) => _ = answer.send(Ok(())),
            Command::Agent(run, answer) => _ = answer.send(self.agent_for(&run).map(|agent| agent.name.clone())),
            Command::Sync(answer) => {
                self.sync_soon();
                _ = answer.send(Ok(()));
            }
            Command::Snapshot(answer) => _ = answer.send(Ok(self.bridge.snapshot())),
            Command::Enter(answer) => {
                // A notification is no part of the current step, and must not end with it.
                let (wanted, (busy, _)) = (self.background.alive.clone(), self.background.begin(Arc::default()));
                _ = answer.send(self.enter().map(|(agent, context)| (agent, Context { wanted, ..context }, busy)));
            }
            Command::Work(_, work) => self.serve_work(work).await,
            Command::Follow(seen, answer) => self.followers.push((seen.unwrap_or_default(), answer)),
            Command::Nudge => self.set_tick(),
        }
    }

    pub(super) fn tell_followers(&mut self) {
        let position = self.bridge.position();
        for (_, answer) in self.followers.extract_if(.., |(seen, _)| *seen != position) {
            _ = answer.send(Ok(Standing {
                position,
                session: self.bridge.session().clone(),
                waits: self.conversation.waits(),
                halted_with: self.conversation.halted_by().map(|call| call.arguments.clone()),
            }));
        }
    }

    /// Any command is a time to look, since a nudge is dropped if the mailbox is full.
    fn heed_cluster(&mut self) {
        if self.tenure().hold() == Hold::Lost {
            self.exit = Some(Exit::Fenced);
        }
        self.is_shedding = self.home.shared.should_shed();
        if std::mem::replace(&mut self.told, self.home.shared.unsent()) != self.told && self.bridge.is_open() {
            self.bridge.open();
        }
    }

    fn admit(&self, command: &Command) -> Result<(), Refusal> {
        let exists = self.conversation.length() > 0;
        match (command, self.tenure().hold()) {
            (_, Hold::Lost) => Err(moved()),
            (Command::Work(wanted, _), _) if wanted.is_cancelled() => {
                Err(RefusalCode::WrongState.because("the step has ended"))
            }
            (Command::Work(..), _) if exists => Ok(()),
            _ if self.home.shared.is_stopping() => Err(shutting_down()),
            // Another node may have moved the conversation on, so not even a read is safe.
            (_, Hold::Unsure) => Err(store_away()),
            (Command::Send(..) | Command::Wake(_) | Command::Agent(..), _) => Ok(()),
            // Its first message may yet turn out to have been committed.
            _ if !exists && self.in_doubt.is_some() => Err(store_away()),
            _ => exists.ok_or_else(unknown_conversation),
        }
    }

    async fn send(&mut self, sending: Sending, cause: Cause) -> Result<(), Refusal> {
        let cause = Cause { receipt: Some(sending.receipt()), is_rated: self.home.key.depth() == 0, ..cause };
        let Sending { run, input, when_busy, replaces, .. } = sending;
        let submission = Arc::new(Submission { run: self.settle(run)?, input });
        let input = match replaces {
            Some(earlier) => Input::Replace(earlier, submission, when_busy),
            None => Input::Send(submission, when_busy),
        };
        self.command(input, cause).await
    }

    async fn retry(&mut self, run: NewRun, reply: Option<MessageId>, cause: Cause) -> Result<(), Refusal> {
        let client_tools = self.conversation.latest_run().map(|last| last.client_tools.clone()).unwrap_or_default();
        let run = self.settle(run.with_client_tools(client_tools))?;
        self.command(
            reply.map_or(Input::Retry(run.clone()), |reply| Input::Regenerate(reply, run)),
            Cause { is_rated: true, ..cause },
        )
        .await
    }

    /// The user may have lost a claim since the run began. An agent that the application chose did not need it then.
    async fn permit(&mut self, claims: &JsonObject, input: Input, cause: Cause) -> Result<(), Refusal> {
        if let Some(run) = self.conversation.latest_run()
            && let Some(agent) = self.home.shared.agents.get(&run.agent)
            && agent.check_claims(&run.claims).is_ok()
        {
            agent.check_claims(claims)?;
        }
        self.command(input, cause).await
    }

    fn settle(&self, run: NewRun) -> Result<Arc<RunSpec>, Refusal> {
        let (agent, NewRun { id, claims, client_tools, .. }) = (self.agent_for(&run)?, run);
        agent.check_client_tools(&client_tools)?;
        Ok(Arc::new(RunSpec { id, agent: agent.name.clone(), max_steps: agent.max_steps, claims, client_tools }))
    }

    fn agent_for(&self, run: &NewRun) -> Result<&Arc<ReadyAgent>, Refusal> {
        run.agent_among(&self.home.shared.agents, self.conversation.latest_agent())
    }

    async fn delete(&mut self, forwarded: Option<CommandId>) -> Result<(), Refusal> {
        self.settle_doubt().await?;
        if let Err(error) = self.home.shared.store.delete(&self.home.key, forwarded).await {
            self.exit = match error {
                StoreError::Fenced => Some(Exit::Fenced),
                StoreError::OutcomeUnknown(_) => Some(Exit::Outdated),
                _ => None,
            };
            return Err(store_refusal(error));
        }
        self.flush_sync();
        self.bridge.publish(vec![Event::ConversationDeleted]);
        self.exit = Some(Exit::Deleted);
        Ok(())
    }

    /// Only here can no message come between the look and the delete.
    async fn expire(&mut self, before: u64, forwarded: Option<CommandId>) -> Result<(), Refusal> {
        self.settle_doubt().await?;
        if self.conversation.updated_at() >= before || self.conversation.is_unfinished() {
            return Err(RefusalCode::Busy.because("the conversation is in use"));
        }
        self.delete(forwarded).await
    }

    async fn serve_work(&mut self, work: Work) {
        match work {
            Work::Report(input) => self.report(input).await,
            Work::Input(input, answer) => _ = answer.send(self.step(input, Cause::default()).await),
            Work::GetState(owner, answer) => _ = answer.send(Ok(self.conversation.middleware_state(&owner).cloned())),
            Work::UpdateState(owner, change, answer) => {
                let stored = self.conversation.middleware_state(&owner).map(|state| &**state);
                _ = answer.send(match change(stored) {
                    Ok(state) if Some(&state) == stored => Ok(()),
                    Ok(state) => self.step(Input::SetState(owner.to_string(), state.into()), Cause::default()).await,
                    Err(refusal) => Err(refusal),
                });
            }
            Work::Emit(owner, data, answer) => {
                self.flush_deltas();
                self.bridge.publish(vec![Event::Custom { middleware: owner.to_string(), data }]);
                _ = answer.send(Ok(()));
            }
        }
    }
}
