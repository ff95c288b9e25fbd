//! The guarantees, held against the stored logs and fresh snapshots.

use std::collections::HashSet;

use throughline::{
    AgentEvent, Caller, ConversationKey, Event, ListMessages, Record, RefusalCode, RunId, Runtime, Session, Status,
};

use super::{
    commands::{Command, Issued, Outcome},
    world::World,
};

/// What a log's text shows that a seed has come to.
const SIGNS: [(&str, &str); 4] = [
    (r#"{"queued":"#, "reached: a queued message"),
    (r#"{"withdrawn":"#, "reached: a withdrawn message"),
    ("The server stopped while the call ran", "reached: a tool cut by a crash"),
    ("No browser tab claimed the call", "reached: a browser call that expired"),
];

pub(super) fn run_has_ended(world: &World, key: &ConversationKey, run: &RunId) {
    world.require(!open_runs(&world.stored_log(key)).contains(&run), || format!("{run} is open after its cancel"));
}

pub(super) fn tabs_at_its_position_agree(world: &World, key: &ConversationKey, snapshot: &AgentEvent) {
    let session = session_in(snapshot);
    for tab in world.tabs().iter_mut().filter(|tab| tab.user == key.user) {
        let view = tab.view(&key.id);
        if view.position == (snapshot.epoch, snapshot.seq) && session.run.status == Status::Running {
            world.count("reached: a comparison in mid-run");
            world.require(view.agrees_with(session), || differs(&view.session, session));
        }
    }
}

/// The conversation must be asleep, so that its snapshot comes from the store. Gives that snapshot.
pub(super) async fn tabs_have_converged(world: &World, runtime: &Runtime, key: &ConversationKey) -> Session {
    let caller = Caller::new(key.user.clone());
    let fresh = match runtime.snapshot(&caller, &key.id).await {
        Ok(snapshot) => session_in(&snapshot).clone(),
        Err(refusal) => {
            world.require(refusal.code == RefusalCode::UnknownConversation, || format!("no snapshot: {refusal}"));
            Session::default()
        }
    };
    let page = runtime.messages(&caller, &key.id, ListMessages::default()).await;
    let paged = page.map(|page| page.messages).unwrap_or_default();
    world.require(paged == fresh.messages, || format!("a page has {paged:?}, and a snapshot {:?}", fresh.messages));
    for tab in world.tabs().iter_mut().filter(|tab| tab.user == key.user) {
        let view = tab.view(&key.id);
        world.require(view.agrees_with(&fresh), || differs(&view.session, &fresh));
    }
    if fresh.has_more {
        world.count("reached: a snapshot with older messages");
    }
    fresh
}

/// Once every run has ended.
pub(super) fn logs_match_the_answers(world: &World) {
    let mut logs = std::mem::take(&mut world.ledger().deleted);
    let commands = std::mem::take(&mut world.ledger().commands);
    deletions_were_asked_for(world, &commands, logs.len());
    payments_were_approved(world, &commands);
    calls_were_claimed_once(world, &commands);
    for key in &world.conversations {
        let log = world.stored_log(key);
        world.require(open_runs(&log).is_empty(), || format!("runs never ended: {:?}", open_runs(&log)));
        logs.push(log);
    }
    for log in &logs {
        let mut ids = HashSet::new();
        let repeated = log.iter().filter_map(Record::message).find(|message| !ids.insert(&message.id));
        world.require(repeated.is_none(), || format!("a message was added twice: {repeated:?}"));
    }
    let text = serde_json::to_string(&logs).unwrap();
    world.require(!text.contains("a fault in the server"), || "a run ended in a panic");
    SIGNS.into_iter().filter(|(sign, _)| text.contains(sign)).for_each(|(_, reached)| world.count(reached));
    marks_are_as_answered(world, &commands, &text);
}

fn marks_are_as_answered(world: &World, commands: &[Issued], logs: &str) {
    let marks: HashSet<_> = logs.split('#').collect();
    for issued in commands.iter().filter(|issued| issued.command.is_marked()) {
        let is_stored = marks.contains(issued.mark.trim_matches('#'));
        match issued.outcome {
            Outcome::Acknowledged => {
                let has_run = issued.run.as_ref().is_none_or(|run| logs.contains(run));
                world.require(is_stored && has_run, || format!("an acknowledged command was lost: {issued:?}"));
            }
            Outcome::Refused => {
                let has_twin = commands.iter().any(|twin| twin.mark == issued.mark && twin.outcome != Outcome::Refused);
                world.require(!is_stored || has_twin, || format!("a refused command was stored: {issued:?}"));
            }
            Outcome::Unknown if is_stored => world.count("reached: an unknown outcome that was committed"),
            Outcome::Unknown => world.count("reached: an unknown outcome that was not committed"),
        }
    }
}

fn deletions_were_asked_for(world: &World, commands: &[Issued], made: usize) {
    let deletes = || commands.iter().filter(|issued| matches!(issued.command, Command::Delete));
    let least = deletes().filter(|issued| issued.outcome == Outcome::Acknowledged).count();
    let most = deletes().filter(|issued| issued.outcome != Outcome::Refused).count();
    world.require((least..=most).contains(&made), || format!("{made} deletions were made, not {least} to {most}"));
}

fn payments_were_approved(world: &World, commands: &[Issued]) {
    let payments = std::mem::take(&mut world.ledger().payments);
    for (call, note, issued_before) in payments {
        let is_approved = commands[..issued_before].iter().any(|issued| {
            matches!(&issued.command, Command::Decide(decision, approved) if decision.call_id == call && *approved == note)
                && issued.outcome != Outcome::Refused
        });
        world.require(is_approved, || format!("{call} ran with {note}, which nobody had approved"));
    }
}

fn calls_were_claimed_once(world: &World, commands: &[Issued]) {
    let mut claimed = HashSet::new();
    for issued in commands {
        if let (Command::Claim(claim), Outcome::Acknowledged) = (&issued.command, issued.outcome) {
            world.require(claimed.insert(&claim.call_id), || format!("two tabs won {}", claim.call_id));
        }
    }
}

/// Those that are queued or have begun, and have not ended.
fn open_runs(log: &[Record]) -> Vec<&RunId> {
    let (mut queued, mut current) = (Vec::new(), None);
    for record in log {
        match record {
            Record::Queued(submission) => queued.push(&submission.run.id),
            Record::Withdrawn(run) => queued.retain(|other| *other != run),
            Record::RunStarted { run, .. } => {
                queued.retain(|other| **other != run.id);
                queued.extend(current.replace(&run.id));
            }
            Record::RunEnded(_) => current = None,
            _ => {}
        }
    }
    queued.into_iter().chain(current).collect()
}

fn session_in(snapshot: &AgentEvent) -> &Session {
    let Event::Snapshot(session) = &snapshot.event else { panic!("{snapshot:?} is no snapshot") };
    session
}

fn differs(shown: &Session, snapshot: &Session) -> String {
    let [shown, snapshot] = [shown, snapshot].map(|session| serde_json::to_value(session).unwrap());
    let fields = snapshot.as_object().unwrap().iter().filter(|(field, value)| shown[field] != **value);
    let differences = fields.map(|(field, value)| format!(" `{field}` is {} and not {value}", shown[field]));
    format!("a tab differs from a snapshot:{}", String::from_iter(differences))
}
