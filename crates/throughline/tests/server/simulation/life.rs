//! One seed: servers that start, take commands and crash or shut down, and a last one that is left in peace.

use std::{sync::Arc, time::Duration};

use throughline::{Agent, Caller, Cancel, ConversationKey, Limits, Runtime, SendMessage, Status, store::Store};
use tokio_util::sync::CancellationToken;

use super::{
    agents::agents,
    checks, commands,
    model::LAST_REPLY,
    store::{FaultyStore, at_once},
    tabs,
    world::{Faults, Tally, World},
};

/// Longer than any tab is away, and than a conversation stays awake unused.
const LULL: Duration = Duration::from_secs(1);
/// A limit that no seed comes to.
const ROOMY: usize = 100;

struct Simulation {
    world: Arc<World>,
    agents: [(&'static str, Agent); 2],
    limits: Limits,
    steps_left: u64,
    /// The longest usual wait between two commands, in milliseconds.
    pace: u64,
    /// In percent of the steps.
    restart_rate: u64,
}

enum End {
    Crashed,
    ShutDown,
    Checked,
}

/// Gives what happened, and each guarantee that was broken.
pub(super) fn simulate(seed: u64, is_traced: bool) -> (Tally, Vec<String>) {
    let mut simulation = Simulation::new(seed, is_traced);
    let world = simulation.world.clone();
    loop {
        let crashed = CancellationToken::new();
        world.faults().crashed = crashed.clone();
        // Some crash again while they recover.
        world.faults().fuse = world.chance(simulation.restart_rate * 2).then(|| world.within(0..12));
        // Dropping it ends every task where it stands.
        let process = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        match process.block_on(crashed.run_until_cancelled(simulation.serve())) {
            None | Some(End::Crashed) => world.count("restart: crash"),
            Some(End::ShutDown) => world.count("restart: shutdown"),
            Some(End::Checked) => break,
        }
    }
    let ledger = std::mem::take(&mut *world.ledger());
    (ledger.tally, ledger.violations)
}

impl Simulation {
    /// Each seed has its own mix, since a fault that is always there can hide another.
    fn new(seed: u64, is_traced: bool) -> Self {
        let (count, steps_left) = if seed % 20 == 19 { (1, 100) } else { (2 + seed as usize % 2, 22) };
        let keys = [("ada", "a"), ("ada", "b"), ("bob", "a")].into_iter().take(count);
        let keys = keys.map(|(user, id)| ConversationKey { user: user.into(), id: id.into() }).collect();
        let world = Arc::new(World::new(seed, keys, is_traced));
        *world.faults() = Faults {
            store_rate: world.one_of([0, 3, 12]),
            model_rate: world.one_of([0, 15, 40]),
            client_rate: world.one_of([0, 5, 20]),
            ..Faults::default()
        };
        let limits = Limits {
            connection_buffer: world.one_of([2000, 1 << 20]),
            running_conversations: world.one_of([2, ROOMY, ROOMY]),
            queued_messages: world.one_of([2, ROOMY]),
            sub_agent_depth: 2,
            tokens_per_day: world.one_of([None, None, Some(u64::MAX)]),
            ..Limits::default()
        };
        let (pace, restart_rate) = (world.one_of([30, 120, 300]), world.one_of([0, 4, 10]));
        Self { agents: agents(&world), world, limits, steps_left, pace, restart_rate }
    }

    async fn serve(&mut self) -> End {
        let (world, runtime) = (self.world.clone(), self.start().await);
        if self.steps_left == 0 {
            // A tab's sync would wake the runs that have to go on by themselves.
            self.settle(&runtime).await;
        }
        let tabs = world.tabs().len();
        (0..tabs).for_each(|tab| _ = tokio::spawn(tabs::follow(world.clone(), runtime.clone(), tab)));
        while self.steps_left > 0 {
            self.step(&runtime).await;
            if !world.chance(if self.steps_left == 0 { 40 } else { self.restart_rate }) {
                continue;
            }
            match world.within(0..4) {
                0 => return End::Crashed,
                1 => {
                    tokio::join!(runtime.shutdown(world.millis(0..300)), self.step(&runtime));
                    return End::ShutDown;
                }
                _ => world.faults().fuse = Some(world.within(0..12)),
            }
        }
        self.check(&runtime).await;
        End::Checked
    }

    async fn start(&self) -> Runtime {
        let world = &self.world;
        loop {
            let builder = Runtime::builder(FaultyStore(world.clone()))
                .clock(world.clock.clone())
                .limits(self.limits)
                .idle_timeout(world.millis(20..900))
                .viewer_grace(Some(world.millis(0..100)));
            let builder =
                self.agents.iter().fold(builder, |builder, (name, agent)| builder.agent(*name, agent.clone()));
            if let Ok(runtime) = builder.start().await {
                return runtime;
            }
        }
    }

    async fn step(&mut self, runtime: &Runtime) {
        let world = &self.world;
        self.steps_left = self.steps_left.saturating_sub(1);
        if world.chance(world.faults().store_rate / 2) {
            world.faults().outage = world.within(2..10);
        } else if world.chance(world.faults().store_rate) {
            world.faults().doubts = world.within(2..4);
        }
        commands::issue(world, runtime);
        if world.chance(80) {
            world.pass(world.millis(0..if world.chance(4) { 1500 } else { self.pace })).await;
        }
    }

    async fn check(&self, runtime: &Runtime) {
        let world = &*self.world;
        self.settle(runtime).await;
        for key in &world.conversations {
            let (caller, shown) =
                (Caller::new(key.user.clone()), checks::tabs_have_converged(world, runtime, key).await);
            // The user's limit may leave no room behind those that wait.
            if !shown.queued.is_empty() && self.limits.queued_messages < ROOMY {
                runtime.cancel(&caller, &key.id, Cancel::default()).await.unwrap();
                world.pass(LULL).await;
            }
            let sent = runtime.send(&caller, SendMessage::new(key.id.clone(), "One more")).await;
            world.require(sent.is_ok(), || format!("one more message was refused: {sent:?}"));
            world.pass(LULL).await;
        }
        self.settle(runtime).await;
        for key in &world.conversations {
            let session = checks::tabs_have_converged(world, runtime, key).await;
            let texts = Vec::from_iter(session.messages.iter().map(|message| &*message.content));
            let is_answered = texts.ends_with(&["One more", LAST_REPLY]) && session.run.status == Status::Idle;
            world.require(is_answered, || format!("one more message was not answered: {:?} {texts:?}", session.run));
        }
        checks::logs_match_the_answers(world);
    }

    /// Ends the faults. Every run must then end or come to wait for a person, and every conversation go to sleep.
    async fn settle(&self, runtime: &Runtime) {
        let world = &self.world;
        // A crash that has just happened must not be undone.
        world.crash_point().await;
        *world.faults() = Faults { are_over: true, ..Faults::default() };
        let mut was_quiet = false;
        for _ in 0..60 {
            world.pass(LULL).await;
            // After the first quiet moment, a tab may still be away.
            let is_quiet = runtime.awake_conversations() == 0;
            if std::mem::replace(&mut was_quiet, is_quiet) && is_quiet {
                break;
            }
        }
        let (awake, unfinished) = (runtime.awake_conversations(), at_once(world.disk.unfinished()).unwrap());
        world.require(unfinished.is_empty(), || format!("runs never went on: {unfinished:?}"));
        world.require(awake == 0, || format!("{awake} conversations never went to sleep"));
    }
}
