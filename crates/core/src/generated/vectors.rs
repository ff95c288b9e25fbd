use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use serde_json::json;

use crate::{
    Event, Session,
    simulation::{World, actions},
};

/// Each line is one story: `steps` holds each event with the fields of the session that it changed.
#[test]
fn reducer_vectors_are_fresh() {
    let mut runner = TestRunner::deterministic();
    let mut lines = String::new();
    for _ in 0..16 {
        let mut world = World::default();
        actions(30..50).new_tree(&mut runner).unwrap().current().into_iter().for_each(|action| world.act(action));
        let custom = Event::Custom { middleware: "notes".into(), data: json!(1) };
        let events = world.published.into_iter().chain([custom, Event::ConversationDeleted]);

        let mut session = Session::default();
        let steps = events.map(|event| {
            let before = json!(session);
            assert_eq!(json!(event)["type"], event.kind());
            session.apply(&event);
            let mut changed = json!(session);
            changed.as_object_mut().unwrap().retain(|field, value| before[field] != *value);
            json!({ "event": event, "changed": changed })
        });
        lines += &format!("{}\n", json!({ "initial": Session::default(), "steps": steps.collect::<Vec<_>>() }));
    }
    super::assert_fresh("web/client/test/reducer-vectors.generated.jsonl", &lines);
}
