//! What holds after every action of every story.

use std::{collections::HashSet, sync::Arc};

use proptest::{prelude::*, test_runner::RngSeed};

use super::{World, actions};
use crate::*;

fn after_each_action(story: Vec<super::Action>, check: impl Fn(&World)) -> World {
    let mut world = World::default();
    for action in story {
        world.act(action);
        check(&world);
    }
    world
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_live_client_equals_one_that_loads_from_the_log(story in actions(1..80)) {
        after_each_action(story, |world| {
            let mut live = Session { streaming: None, ..world.live.clone() };
            live.trim();
            // Progress, like a delta, is not in the log.
            for call in live.messages.iter_mut().flat_map(|message| Arc::make_mut(message).tool_calls.iter_mut().flatten()) {
                call.progress.take_if(|_| call.status == CallStatus::Executing);
            }
            live.loading = live.awaits_model();
            let fresh = world.conversation.session();
            assert_eq!(live, fresh);
            let streamed = world.live.streaming.as_ref().map_or("", |streaming| &streaming.content);
            assert_eq!(streamed, world.draft.as_ref().map_or("", Draft::text));
        });
    }

    #[test]
    fn the_end_of_the_log_restores_the_same_state(story in actions(1..60), extra in 0..12_usize) {
        let world = after_each_action(story, |_| {});
        let (whole, restored) = (world.conversation.session(), world.restored(extra));
        assert_eq!(restored.session(), whole);
        assert_eq!(restored.length(), world.log.records.len() as Position);
        assert!(world.log.records.iter().filter_map(Record::message).all(|made| made.created_at <= restored.updated_at()));
        assert_eq!(restored.deadline(), world.conversation.deadline());
        assert_eq!(restored.middleware_state("notes"), world.conversation.middleware_state("notes"));
    }

    #[test]
    fn a_run_is_never_left_with_nothing_to_wait_for(story in actions(1..80)) {
        after_each_action(story, |world| {
            let working = world.draft.is_some() || !world.executing.is_empty() || world.conversation.deadline().is_some();
            assert_eq!(working, world.conversation.is_unfinished());
            assert_eq!(working, world.head.as_ref().unwrap().unfinished);
            match world.live.run.status {
                Status::Running => assert!(working),
                Status::Interrupted => assert!(world.live.run.prompts.interrupt_data.is_some()),
                _ => assert!(!working && world.live.queued.is_empty() && world.live.run.prompts == Prompts::default()),
            }
        });
    }

    #[test]
    fn no_tool_runs_twice_or_without_its_approval(story in actions(1..80)) {
        let world = after_each_action(story, |world| assert!(world.runs.values().all(|runs| *runs <= 1)));
        for call in world.log.records.iter().filter_map(Record::message).flat_map(|message| message.calls()) {
            let approved = world.log.records.iter().any(|record| matches!(record,
                Record::Call(id, CallChange::Decided(made)) if *id == call.call_id && made.decision != DecisionKind::Reject));
            assert!(call.name != "gated" || approved || !world.runs.contains_key(&call.call_id));
        }
    }

    #[test]
    fn every_model_request_is_valid(story in actions(1..80)) {
        for request in after_each_action(story, |_| {}).requests {
            let mut ids = HashSet::new();
            assert!(matches!(request.turns.first(), Some(Turn::User(_))));
            assert!(!matches!(request.turns.last(), Some(Turn::Assistant(turn)) if turn.calls.is_empty()));
            for turn in &request.turns {
                let Turn::Assistant(turn) = turn else { continue };
                let for_another = turn.parts("b");
                assert!(!for_another.is_empty() && !for_another.iter().any(|part| matches!(part, Part::Opaque(_))));
                assert_eq!(turn.parts("a").iter().filter(|part| matches!(part, Part::Call(_))).count(), turn.calls.len());
                for call in &turn.calls {
                    assert!(ids.insert(call.id()) && is_tool_name(&call.name) && !call.result.trim().is_empty());
                }
            }
        }
    }

    #[test]
    fn each_call_of_an_earlier_reply_has_one_result(story in actions(1..80)) {
        let world = after_each_action(story, |_| {});
        let messages: Vec<_> = world.conversation.transcript().messages().collect();
        for step in messages.chunk_by(|_, next| next.role == Role::Tool).rev().skip(1) {
            let calls: HashSet<_> = step[0].calls().iter().map(|call| &call.call_id).collect();
            assert_eq!(step.iter().filter_map(|result| result.call_id.as_ref()).collect::<HashSet<_>>(), calls);
            assert_eq!(step.len() - 1, calls.len());
        }
    }

    #[test]
    fn accepted_messages_keep_their_order_and_none_is_lost(story in actions(1..80)) {
        let world = after_each_action(story, |_| {});
        let kept = world.accepted.iter().filter(|sent| !world.log.records.contains(&Record::Withdrawn(sent.run.id.clone())));
        let messages: Vec<_> = world.log.records.iter().filter_map(Record::message).collect();
        let answered = messages.iter().copied().filter(|message| message.role == Role::User);
        let shown = answered.chain(world.live.queued.iter().map(|queued| &queued.message));
        let (mut shown, mut kept) = (Vec::from_iter(shown.map(|message| &message.id)), Vec::from_iter(kept.map(|sent| &sent.input.message.id)));
        assert_eq!(HashSet::<_>::from_iter(&shown), HashSet::from_iter(&kept));
        // An edit that interrupts goes ahead of the queue.
        let edits = world.log.records.windows(2).filter(|pair| matches!(pair[0], Record::Branched(_)));
        let edits = Vec::from_iter(edits.filter_map(|pair| pair[1].message()).map(|message| &message.id));
        shown.retain(|id| !edits.contains(id));
        kept.retain(|id| !edits.contains(id));
        assert_eq!(shown, kept);
        assert!(messages.is_sorted_by_key(|message| message.created_at));
    }

    #[test]
    fn each_run_ends_before_the_next_begins(story in actions(1..80)) {
        let mut open: Option<RunId> = None;
        for event in after_each_action(story, |_| {}).published {
            let Event::StatusChanged(run) = event else { continue };
            assert!(open.is_none() || open == run.run_id);
            open = run.run_id.filter(|_| matches!(run.status, Status::Running | Status::Interrupted));
        }
    }
}
