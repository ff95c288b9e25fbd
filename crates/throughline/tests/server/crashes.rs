//! One run with two approvals, a question and a free call, crashed at each of its commits and effects in turn.
//!
//! A crash freezes the runtime's only thread at that point, so that nothing after it happens, and then drops the
//! runtime with all its tasks. What survives is the SQLite file, and what the tools did.

use std::{
    collections::HashMap,
    ops::Range,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use futures_util::{StreamExt, stream};
use proptest::{
    prelude::{Just, Strategy},
    strategy::ValueTree,
    test_runner::TestRunner,
};
use throughline::{
    middleware::{Approvals, AskUser},
    model::{Model, ModelStream},
    store::{Append, FoundMessage, Loaded, Store, StoreError},
};
use tokio::{runtime::Builder, sync::Notify};

use crate::support::*;

/// Counts the points that are passed, and crashes at the chosen ones.
#[derive(Default)]
struct Fuse {
    passed: AtomicUsize,
    crash_at: Vec<usize>,
    blown: AtomicBool,
    crash: Notify,
}

impl Fuse {
    async fn point(&self) {
        if self.blown.load(SeqCst) || self.crash_at.contains(&self.passed.fetch_add(1, SeqCst)) {
            self.blown.store(true, SeqCst);
            self.crash.notify_one();
            std::future::pending().await
        }
    }
}

struct FusedStore(SqliteStore, Arc<Fuse>);

#[async_trait]
impl Store for FusedStore {
    async fn append(&self, append: Append<'_>) -> Result<(), StoreError> {
        self.1.point().await;
        self.0.append(append).await?;
        self.1.point().await;
        Ok(())
    }
    async fn load(&self, key: &ConversationKey) -> Result<Loaded, StoreError> {
        self.0.load(key).await
    }
    async fn read(
        &self,
        key: &ConversationKey,
        range: Range<u64>,
        max_bytes: usize,
    ) -> Result<Vec<Record>, StoreError> {
        self.0.read(key, range, max_bytes).await
    }
    async fn length(&self, key: &ConversationKey) -> Result<u64, StoreError> {
        self.0.length(key).await
    }
    async fn find_message(&self, user: &UserId, id: &MessageId) -> Result<Option<FoundMessage>, StoreError> {
        self.0.find_message(user, id).await
    }
    async fn list(
        &self,
        user: &UserId,
        after: Option<(u64, ConversationId)>,
        limit: usize,
    ) -> Result<Vec<ConversationSummary>, StoreError> {
        self.0.list(user, after, limit).await
    }
    async fn delete(&self, key: &ConversationKey, command: Option<store::CommandId>) -> Result<(), StoreError> {
        self.0.delete(key, command).await
    }
    fn files(&self) -> &dyn store::FileStore {
        &self.0
    }
    fn attachments(&self) -> &dyn store::AttachmentStore {
        &self.0
    }
    fn usage(&self) -> &dyn store::UsageStore {
        &self.0
    }
    fn outbox(&self) -> &dyn store::Outbox {
        &self.0
    }
    fn erasure(&self) -> &dyn store::Erasure {
        &self.0
    }
    async fn unfinished(&self) -> Result<Vec<ConversationKey>, StoreError> {
        self.0.unfinished().await
    }
}

/// Has a point before the request, and one after each chunk.
struct FusedModel(Arc<dyn Model>, Arc<Fuse>);

impl Model for FusedModel {
    fn stream(&self, request: Arc<ModelRequest>) -> ModelStream {
        let (chunks, fuse) =
            (stream::iter([Ok(Chunk::Text(String::new()))]).chain(self.0.stream(request)), self.1.clone());
        let pass = move |chunk| {
            let fuse = fuse.clone();
            async move { (fuse.point().await, chunk).1 }
        };
        chunks.then(pass).boxed()
    }
}

/// What outlives a crash, besides the store.
#[derive(Default)]
struct World {
    /// The arguments of each time that each call took effect.
    effects: Mutex<HashMap<CallId, Vec<Value>>>,
    /// The calls whose decision or answer was acknowledged.
    acknowledged: Mutex<Vec<CallId>>,
    sent: Mutex<Option<Accepted>>,
}

fn agent(model: Arc<dyn Model>, fuse: &Arc<Fuse>, world: &Arc<World>) -> Agent {
    let tool = |name| {
        let (fuse, world) = (fuse.clone(), world.clone());
        Tool::with_schema(name, "", json!({ "type": "object" }), move |arguments, context: ToolContext| {
            let (fuse, world) = (fuse.clone(), world.clone());
            async move {
                fuse.point().await;
                world.effects.lock().unwrap().entry(context.call_id().clone()).or_default().push(arguments.into());
                fuse.point().await;
                Ok("took effect")
            }
        })
    };
    let agent = Agent::new(Arc::new(FusedModel(model, fuse.clone()))).tool(tool("pay")).tool(tool("free"));
    agent.middleware(Approvals::new().always("pay", DecisionKind::ALL)).middleware(AskUser)
}

/// A person who looks at the conversation, and does what is left to do in the given order.
async fn person(runtime: &Runtime, world: &World, order: &[usize]) -> Session {
    let (ada, id) = (&Caller::new("ada"), &ConversationId::from("a"));
    let mut events = runtime.subscribe(ada).await.unwrap();
    let accepted =
        runtime.send(ada, SendMessage { message_id: Some("m".into()), ..SendMessage::new("a", "go") }).await.unwrap();
    assert_eq!(*world.sent.lock().unwrap().get_or_insert(accepted.clone()), accepted, "an acknowledged send was lost");
    loop {
        let Event::Snapshot(session) = runtime.snapshot(ada, id).await.unwrap().event else { panic!() };
        let waiting = Vec::from_iter(session.run.prompts.interrupt_data.iter().flatten().map(|one| &one.call_id));
        assert!(
            !world.acknowledged.lock().unwrap().iter().any(|call| waiting.contains(&call)),
            "an acknowledged decision was lost"
        );
        let calls = session.messages.get(1).map_or(&[][..], |reply| reply.calls());
        let next = order
            .iter()
            .find_map(|&index| Some((index, calls.get(index).filter(|call| waiting.contains(&&call.call_id))?)));
        let Some((index, ToolCall { call_id, .. })) = next else {
            if session.run.status == Status::Idle {
                return *session;
            }
            events.next().await.unwrap();
            continue;
        };
        let read = |body: Value| serde_json::from_value(body).unwrap();
        match index {
            0 => runtime.decide(ada, id, read(json!({ "callId": call_id, "decision": "approve" }))).await,
            1 => {
                runtime
                    .decide(
                        ada,
                        id,
                        read(json!({ "callId": call_id, "decision": "edit", "arguments": { "amount": 20 } })),
                    )
                    .await
            }
            _ => {
                runtime
                    .answer(ada, id, serde_json::from_value(json!({ "callId": call_id, "text": "blue" })).unwrap())
                    .await
            }
        }
        .unwrap();
        world.acknowledged.lock().unwrap().push(call_id.clone());
    }
}

/// The strict model: it panics on an invalid request.
async fn provider(model: &StandIn) -> Session {
    loop {
        let mut reply = model.next().await;
        if reply.request.messages.len() > 1 {
            assert_eq!(results(&reply).len(), 4);
            reply.text("Done.").finish();
            continue;
        }
        reply.thinking("hm").call("1", "pay", json!({ "amount": 1 })).call("2", "pay", json!({ "amount": 2 }));
        reply.call("3", "ask_user", json!({ "question": "Colour?" })).call("4", "free", json!({})).finish();
    }
}

/// One life of the server. It gives the final state, or nothing if it crashed.
fn live(directory: &Path, model: &ModelHost, fuse: &Arc<Fuse>, world: &Arc<World>, order: &[usize]) -> Option<Session> {
    fuse.blown.store(false, SeqCst);
    Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let life = async {
            let store = FusedStore(SqliteStore::open(directory).unwrap(), fuse.clone());
            let agent = agent(model.settings.clone().connect().unwrap(), fuse, world);
            person(&Runtime::builder(store).agent(DEFAULT_AGENT, agent).start().await.unwrap(), world, order).await
        };
        let crashed = async {
            while !fuse.blown.load(SeqCst) {
                fuse.crash.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = crashed => None,
            session = soon(life) => Some(session),
        }
    })
}

/// The stand-in, on a runtime that no crash touches.
struct ModelHost {
    settings: model::ModelSettings,
    stand_in: Arc<StandIn>,
    _runtime: tokio::runtime::Runtime,
}

impl ModelHost {
    fn start(format: Provider) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let stand_in = Arc::new(runtime.block_on(StandIn::start(format)));
        let answering = stand_in.clone();
        runtime.spawn(async move { provider(&answering).await });
        Self { settings: stand_in.settings(), stand_in, _runtime: runtime }
    }
}

/// Runs the story with crashes at these points, checks its end, and gives how many crashes there were.
fn story(model: &ModelHost, order: &[usize], crash_at: Vec<usize>) -> usize {
    let (directory, world) = (tempfile::TempDir::new().unwrap(), Arc::<World>::default());
    let fuse = Arc::new(Fuse { crash_at, ..Fuse::default() });
    let lives = std::iter::repeat_with(|| live(directory.path(), model, &fuse, &world, order));
    let (crashes, session) = lives.enumerate().find_map(|(crashes, end)| Some((crashes, end?))).unwrap();

    let context = format!("in the order {order:?} with crashes at {:?}: {session:#?}", fuse.crash_at);
    assert_eq!(model.stand_in.rejections(), [""; 0], "{context}");
    assert_eq!((session.messages.len(), &*session.messages[6].content), (7, "Done."), "{context}");
    let (calls, mut effects) = (session.messages[1].calls(), world.effects.lock().unwrap());
    let result = |call: &ToolCall| {
        &*session.messages.iter().find(|message| message.call_id.as_ref() == Some(&call.call_id)).unwrap().content
    };
    assert_eq!(result(&calls[2]), r#"{"text":"blue"}"#, "{context}");
    for (call, arguments) in
        [(&calls[0], json!({ "amount": 1 })), (&calls[1], json!({ "amount": 20 })), (&calls[3], json!({}))]
    {
        let ran = effects.remove(&call.call_id).unwrap_or_default();
        let is_unknown = crashes > 0 && result(call).contains("outcome is unknown");
        assert!(ran == [arguments] || ran.is_empty() && is_unknown, "{} ran as {ran:?} {context}", call.name);
        assert!(result(call) == "took effect" || is_unknown, "{context}");
    }
    assert!(effects.is_empty(), "a call of a lost attempt ran {context}");
    crashes
}

#[test]
fn a_crash_at_any_commit_or_effect_loses_no_decision_and_runs_no_tool_twice() {
    let mut seeded = TestRunner::deterministic();
    for format in Provider::ALL {
        let model = ModelHost::start(format);
        let order = Just(vec![0, 1, 2]).prop_shuffle().new_tree(&mut seeded).unwrap().current();
        let points = (0..).take_while(|&point| story(&model, &order, vec![point]) == 1).count();
        assert!(points > 30, "only {points} points were tried");
        for _ in 0..10 {
            let several = proptest::collection::vec(0..points, 2..6).new_tree(&mut seeded).unwrap().current();
            story(&model, &order, several);
        }
        println!("{format}: crashed at each of {points} points");
    }
}
