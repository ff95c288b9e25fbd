//! Decide, commit, then tell: the one path by which a conversation changes.

use metrics::histogram;
use throughline_core::{Environment, Event, Input, JsonObject, Record, Refusal, RefusalCode, Room, Step};
use throughline_store::{Append, CommandId, Notice, Receipt, StoreError};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Actor, Command, Exit, Work, timers::SAVE_RETRY};
use crate::{
    runtime::{new_id, store_away, store_refusal},
    user::Load,
    webhooks,
};

/// What is committed with a step's records, of the command that it carries out.
#[derive(Default)]
pub(super) struct Cause {
    pub(super) receipt: Option<Receipt>,
    pub(super) forwarded: Option<CommandId>,
    /// Whether it counts against the user's messages a minute.
    pub(super) is_rated: bool,
}

/// A step on its way to the store.
pub(super) struct Commit {
    step: Step,
    cause: Cause,
    notices: Vec<Notice>,
}

impl Actor<'_> {
    /// If this fails, nothing has changed, or else the outcome is unknown and the step is in doubt.
    pub(super) async fn step(&mut self, input: Input, cause: Cause) -> Result<(), Refusal> {
        if self.in_doubt.is_some() {
            return Err(store_away());
        }
        self.flush_sync();
        self.flush_deltas();
        let step = self.decide_knowing_all_calls(input).await?;
        // What the step's effects need is read first, so that nothing can fail once it is committed.
        if let Err(error) = self.load_for_model(&step).await {
            return Err(self.give_up(error));
        }
        let notices = webhooks::notices(&self.home.shared.webhooks, &self.home.key, &step, self.home.shared.now());
        let commit = Commit { step, cause, notices };
        match self.append(&commit).await {
            Ok(()) => self.tell(commit),
            Err(unknown @ StoreError::OutcomeUnknown(_)) => {
                (self.in_doubt, self.timers.save) = (Some(Box::new(commit)), Some(Instant::now()));
                return Err(store_refusal(unknown));
            }
            Err(error) => return Err(self.give_up(error)),
        }
        Ok(())
    }

    /// Takes a user's input, after any result that came before it. Otherwise Stop would void what a tool has done.
    pub(super) async fn command(&mut self, input: Input, cause: Cause) -> Result<(), Refusal> {
        self.save_reports().await?;
        self.step(input, cause).await
    }

    /// Takes news from the model, a tool or the clock, which has nobody to refuse it to.
    pub(super) async fn report(&mut self, input: Input) {
        if self.timers.save.is_none() {
            self.unsaved.push_back(input);
            _ = self.save_reports().await;
        } else if !matches!(input, Input::ToolProgressed(_)) {
            self.unsaved.push_back(input);
        }
    }

    pub(super) async fn save_reports(&mut self) -> Result<(), Refusal> {
        self.timers.save = None;
        self.settle_doubt().await?;
        while let Some(input) = self.unsaved.pop_front() {
            if let Err(refusal) = self.step(input.clone(), Cause::default()).await {
                if refusal.code != RefusalCode::OutcomeUnknown {
                    self.unsaved.push_front(input);
                }
                self.timers.save = Some(Instant::now() + SAVE_RETRY);
                return Err(store_away());
            }
        }
        Ok(())
    }

    /// Appends the step that is in doubt again. Only this actor writes in its epoch, so a conflict is with the first try.
    pub(super) async fn settle_doubt(&mut self) -> Result<(), Refusal> {
        let Some(commit) = self.in_doubt.take() else { return Ok(()) };
        match self.append(&commit).await {
            Ok(()) | Err(StoreError::Conflict) => self.tell(*commit),
            Err(StoreError::Unavailable(_) | StoreError::OutcomeUnknown(_)) => {
                (self.in_doubt, self.timers.save) = (Some(commit), Some(Instant::now() + SAVE_RETRY));
                return Err(store_away());
            }
            Err(fenced @ StoreError::Fenced) => return Err(self.give_up(fenced)),
            Err(_) => self.reset_share(),
        }
        Ok(())
    }

    /// The user's load stays locked until this conversation's share is set, so that a limit is exact.
    pub(super) fn decide(&mut self, input: Input) -> Result<Step, Refusal> {
        let (shared, mut load) = (&self.home.shared, self.home.user.load.lock());
        let limits = &shared.settings.limits;
        let check_arguments = |sub_agent: Option<&str>, name: &str, arguments: &JsonObject| {
            let agent = sub_agent.or(self.conversation.latest_run().map(|run| run.agent.as_str()));
            agent
                .and_then(|agent| shared.agents.get(agent))
                .ok_or("the call's agent no longer exists")?
                .tool_for(name, arguments)
                .map(drop)
        };
        let environment = Environment {
            now: shared.now(),
            new_id: &new_id,
            draft: self.replying.as_ref().map(|replying| &replying.draft),
            room: Room {
                to_run: load.running < limits.running_conversations,
                to_queue: load.queued < limits.queued_messages,
                queue_bytes: limits.queue_size,
            },
            check_arguments: &check_arguments,
            is_idempotent: &|name| self.enter().is_ok_and(|(agent, _)| agent.is_idempotent(name)),
            is_draining: shared.is_draining(),
        };
        let step = self.conversation.decide(input, &environment)?;
        load.set_share(&mut self.share, Load { running: step.head.unfinished.into(), queued: step.queue_length });
        Ok(step)
    }

    /// Makes this conversation's part of its user's load that of what is committed.
    pub(super) fn reset_share(&mut self) {
        let share =
            Load { running: self.conversation.is_unfinished().into(), queued: self.conversation.queue_length() };
        self.home.user.load.lock().set_share(&mut self.share, share);
    }

    async fn append(&mut self, Commit { step, cause, notices }: &Commit) -> Result<(), StoreError> {
        if step.records.is_empty() {
            return Ok(());
        }
        let (epoch, position) = (self.bridge.position().0, self.conversation.length());
        let append = Append {
            receipt: cause.receipt.as_ref(),
            command: cause.forwarded,
            now: self.home.shared.now(),
            messages_per_minute: cause.is_rated.then_some(self.home.shared.settings.limits.messages_per_minute),
            notices,
            ..Append::new(&self.home.key, epoch, position, &step.records, &step.head)
        };
        let began = Instant::now();
        let appended = self.home.shared.store.append(append).await;
        let has_failed = matches!(appended, Err(StoreError::Unavailable(_) | StoreError::OutcomeUnknown(_)));
        let outcome = if has_failed { "failed" } else { "completed" };
        histogram!("throughline_commit_seconds", "outcome" => outcome).record(began.elapsed());
        appended
    }

    fn tell(&mut self, Commit { step, notices, .. }: Commit) {
        if !notices.is_empty() {
            self.home.shared.webhooks.iter().for_each(|(_, webhook)| webhook.has_news.notify_one());
        }
        if self.home.key.depth() > 0 {
            self.pass_usage_up(&step.records);
        }
        self.conversation.apply(&step.records);
        for event in &step.events {
            if let Event::StatusChanged(state) = event {
                self.watch.see(state);
            }
        }
        self.bridge.publish(step.events);
        step.effects.into_iter().for_each(|effect| self.perform(effect));
        self.timers.last_used = Instant::now();
        self.set_tick();
    }

    /// A conversation's total has its sub-agents' in it.
    fn pass_usage_up(&self, records: &[Record]) {
        let root = self.home.user.awake.lock().get(&self.home.key.root().id).cloned();
        for record in records {
            if let (Record::Usage(usage), Some(root)) = (record, &root) {
                _ = root.try_send(Box::new(Command::Work(
                    CancellationToken::new(),
                    Work::Report(Input::SubAgentSpent(*usage)),
                )));
            }
        }
    }

    fn give_up(&mut self, error: StoreError) -> Refusal {
        self.reset_share();
        match error {
            StoreError::Conflict => self.exit = Some(Exit::Outdated),
            StoreError::Fenced => self.exit = Some(Exit::Fenced),
            _ => {}
        }
        // That is how a sub-agent learns that its conversation was deleted, and no trouble with the store.
        if matches!(error, StoreError::Conflict) && self.home.key.depth() > 0 {
            return store_away();
        }
        store_refusal(error)
    }
}
