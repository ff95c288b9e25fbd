//! What goes on while a commit's outcome is unknown.

use std::{sync::Arc, time::Duration};

use throughline::{
    Agent, Caller, Cancel, DEFAULT_AGENT, Event, RefusalCode, Runtime, SendMessage, Status,
    model::{Script, ScriptedModel},
};
use tokio::time::sleep;

use super::{store::FaultyStore, world::World};

#[tokio::test(start_paused = true)]
async fn a_stop_in_doubt_leaves_none_of_the_reply_streaming() {
    let (world, caller, id) = (Arc::new(World::new(0, Vec::new(), false)), Caller::new("ada"), "a".into());
    let model = ScriptedModel::new(|_| Script::new().pause(Duration::from_millis(200)).text("Too late").hang());
    let builder = Runtime::builder(FaultyStore(world.clone())).agent(DEFAULT_AGENT, Agent::new(Arc::new(model)));
    let runtime = builder.start().await.unwrap();
    runtime.send(&caller, SendMessage::new("a", "Hello")).await.unwrap();

    world.faults().doubts = 2;
    let refusal = runtime.cancel(&caller, &id, Cancel::default()).await.unwrap_err();
    assert_eq!(refusal.code, RefusalCode::OutcomeUnknown);
    sleep(Duration::from_secs(2)).await;

    let Event::Snapshot(session) = runtime.snapshot(&caller, &id).await.unwrap().event else { unreachable!() };
    assert_eq!((session.run.status, session.streaming), (Status::Cancelled, None));
}
