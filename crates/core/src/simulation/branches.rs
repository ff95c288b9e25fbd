//! Edits, retries and steps between versions, held to a plain tree of messages.

use std::sync::Arc;

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Action, World, actions, log::at_once};
use crate::*;

/// Whole turns and changes of branch, so that a story grows past a snapshot and its lists past one record.
fn long_stories() -> impl Strategy<Value = Vec<Action>> {
    let answered = |action| vec![action, Action::Stream("a".into()), Action::Finish, Action::Cancel(usize::MAX)];
    let near = || prop_oneof![30 => 0..2_usize, 1 => 0..200_usize];
    let episode = prop_oneof![
        12 => Just(answered(Action::Send(WhenBusy::Queue))),
        2 => Just([vec![Action::Send(WhenBusy::Queue), Action::StreamCall("?")], answered(Action::Finish)].concat()),
        4 => near().prop_map(move |back| answered(Action::Replace(back, WhenBusy::Queue))),
        2 => near().prop_map(move |back| answered(Action::Regenerate(back))),
        1 => (0..200_usize).prop_map(|back| vec![Action::Regenerate(back), Action::Crash(0), Action::Fail]),
        6 => (1..30_usize).prop_map(move |times| vec![answered(Action::Retry); if times < 29 { 1 } else { times }].concat()),
        8 => (0..300_usize).prop_map(|version| vec![Action::Select(version), Action::Select(version + 1)]),
        1 => Just(vec![Action::SetTodos]),
        2 => (0..9_usize).prop_map(|extra| vec![Action::Crash(extra)]),
    ];
    prop::collection::vec(episode, 250)
        .prop_map(move |story| [answered(Action::Send(WhenBusy::Queue)), story.concat()].concat())
}

impl World {
    fn page(&self, before: Option<&MessageId>, limit: usize) -> Option<MessagePage> {
        at_once(read_page(&self.log, self.conversation.length(), before, limit))
    }

    fn assert_shows_the_tree(&self) {
        let (expected, session) = (self.tree.messages(), self.conversation.session());
        assert!(expected.ends_with(&session.messages));
        assert!(session.messages.len() >= expected.len().min(SNAPSHOT_MESSAGES));
        assert_eq!(session.has_more, session.messages.len() < expected.len());
        assert_eq!(session.todos, self.tree.todos());
        let shape = |message: &Arc<Message>| (message.id.clone(), message.versions.clone());
        assert!(
            Vec::from_iter(expected.iter().map(shape)).ends_with(&Vec::from_iter(self.live.messages.iter().map(shape)))
        );
        assert_eq!(self.live.has_more, self.live.messages.len() < expected.len());
    }

    fn assert_pages_give_the_tree(&self, limit: usize) {
        let MessagePage { mut messages, mut has_more } = self.page(None, limit).unwrap();
        while has_more {
            let older = self.page(Some(&messages[0].id), limit).unwrap();
            assert!(older.messages.len() == limit || !older.has_more);
            has_more = older.has_more;
            messages.splice(..0, older.messages);
        }
        assert_eq!(messages, self.tree.messages());
        for id in &self.tree.made {
            assert_eq!(self.page(Some(id), 1).is_some(), messages.iter().any(|message| message.id == *id));
            let is_version =
                |message: &&Arc<Message>| message.versions.iter().flatten().chain([&message.id]).any(|one| one == id);
            let shown = at_once(read_shown_version(&self.log, self.conversation.length(), id));
            assert_eq!(shown.as_ref().map(|shown| &shown.id), messages.iter().find(is_version).map(|shown| &shown.id));
        }
    }

    fn assert_exports_the_tree(&self) {
        let export = at_once(ConversationExport::read(&self.log, "a".into(), self.conversation.length()));
        assert_eq!(export.messages, self.tree.exported());
        let Session { run, title, usage, todos, queued, .. } = self.conversation.session();
        assert_eq!((export.status, export.title, export.usage), (run.status, title, usage));
        assert_eq!((export.todos, export.queued), (todos, queued));
    }

    fn turn(&mut self, action: Action) {
        [action, Action::Stream("a".into()), Action::Halt].into_iter().for_each(|action| self.act(action));
    }

    /// How many records it takes to open the conversation.
    fn opening_cost(&self) -> usize {
        self.log.take_count();
        self.restored(0);
        self.log.take_count() + self.log.records.len() - self.head.as_ref().unwrap().resume_from as usize
    }
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn the_transcript_is_the_branch_that_the_tree_shows(story in actions(1..80), limit in 1..5_usize) {
        let mut world = World::default();
        for action in story {
            world.act(action);
            world.assert_shows_the_tree();
        }
        world.assert_pages_give_the_tree(limit);
        world.assert_exports_the_tree();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..config(6) })]

    #[test]
    fn long_stories_keep_every_branch(story in long_stories(), most_at_once in prop::option::of(1..9_u64)) {
        let mut world = World::default();
        world.log.most_at_once = most_at_once;
        for (index, action) in story.into_iter().enumerate() {
            world.act(action);
            world.assert_shows_the_tree();
            if index % 200 == 199 {
                world.assert_pages_give_the_tree(index / 100);
                world.assert_exports_the_tree();
            }
        }
    }
}

#[test]
fn forks_and_steps_between_them_do_not_make_opening_dearer_or_records_larger() {
    let mut world = World::default();
    let mut grow = |turns: usize| {
        let bytes = world.log.bytes;
        for _ in 0..turns {
            world.turn(Action::Send(WhenBusy::Queue));
            world.turn(Action::Replace(0, WhenBusy::Queue));
            (0..4).for_each(|step| world.act(Action::Select(1 - step % 2)));
        }
        (world.opening_cost(), (world.log.bytes - bytes) / turns)
    };
    let (early, late) = (grow(50), grow(250));
    assert!(late.0 <= early.0 + 10 && late.1 < early.1 * 5 / 4, "{early:?}, then {late:?}");
}

#[test]
fn edits_of_one_message_take_the_same_room_each_and_their_branches_are_not_read() {
    let mut world = World::default();
    world.turn(Action::Send(WhenBusy::Queue));
    let mut edit = |times: usize| {
        let bytes = world.log.bytes;
        (0..times).for_each(|_| world.turn(Action::Replace(0, WhenBusy::Queue)));
        (world.log.bytes - bytes) / times
    };
    let (early, late) = (edit(50), edit(350));
    assert!(late < early * 5 / 4, "{early}, then {late}");
    // The 401 ids come eight to a record.
    assert!(world.opening_cost() < 80, "{}", world.opening_cost());
    world.assert_shows_the_tree();
}
