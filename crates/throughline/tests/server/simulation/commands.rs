//! Commands, chosen by what a tab shows, which may be out of date.
//!
//! One that writes carries a mark, by which the log shows whether it was carried out.

use std::sync::Arc;

use serde_json::json;
use throughline::{
    Answer, BrowserResult, CallId, CallStatus, Caller, Cancel, Claim, ConversationKey, Decision, DecisionKind,
    JsonObject, Refusal, RefusalCode, Rename, Retry, Role, Runtime, SelectVersion, SendMessage, Session, Status,
    WhenBusy,
};
use tokio::time::timeout;

use super::{checks, world::World};

#[derive(Clone, Debug)]
pub(super) enum Command {
    Send(SendMessage),
    Cancel(Cancel),
    Retry(Retry),
    Select(SelectVersion),
    /// With the note that the tool is to get.
    Decide(Decision, String),
    Answer(Answer),
    Claim(Claim),
    Result(BrowserResult),
    Rename(Rename),
    Delete,
    Sync,
    Snapshot,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Acknowledged,
    Refused,
    /// The answer said so, or never came.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Issued {
    name: &'static str,
    key: ConversationKey,
    pub(super) command: Command,
    /// A resend has that of the first send.
    pub(super) mark: String,
    /// The run that the answer to a send named.
    pub(super) run: Option<String>,
    pub(super) outcome: Outcome,
}

impl Command {
    pub(super) fn is_marked(&self) -> bool {
        !matches!(self, Self::Cancel(_) | Self::Select(_) | Self::Delete | Self::Sync | Self::Snapshot)
    }
}

/// Starts a command, and does not wait for its answer.
pub(super) fn issue(world: &Arc<World>, runtime: &Runtime) {
    let issued = resend(world).unwrap_or_else(|| choose(world));
    let index = world.ledger().commands.len();
    world.count("command");
    world.trace(|| format!("command {index}: {issued:?}"));
    world.ledger().commands.push(issued.clone());
    let (world, runtime) = (world.clone(), runtime.clone());
    let hangs_up = world.chance(world.faults().client_rate);
    let patience = world.millis(if hangs_up { 0..5 } else { 2000..2001 });
    tokio::spawn(async move {
        let name = issued.name;
        let Ok(answer) = timeout(patience, perform(&world, &runtime, issued)).await else {
            world.require(hangs_up, || format!("command {index} ({name}) got no answer"));
            return world.count("client fault: hang-up");
        };
        world.trace(|| format!("answer {index}: {answer:?}"));
        let (outcome, run, what) = match answer {
            Ok(run) => (Outcome::Acknowledged, run, format!("acknowledged: {name}")),
            Err(Refusal { code, detail, .. }) => {
                world.require(!detail.contains("failed meanwhile"), || format!("command {index} caused a panic"));
                let outcome = if code == RefusalCode::OutcomeUnknown { Outcome::Unknown } else { Outcome::Refused };
                (outcome, None, format!("refused: {code:?}"))
            }
        };
        world.count(what);
        let issued = &mut world.ledger().commands[index];
        (issued.outcome, issued.run) = (outcome, run);
    });
}

fn resend(world: &World) -> Option<Issued> {
    world.chance(8).then_some(())?;
    let ledger = world.ledger();
    let sends = ledger.commands.iter().rev().filter(|issued| matches!(issued.command, Command::Send(_)));
    Some(Issued { name: "resend", run: None, outcome: Outcome::Unknown, ..world.any(sends.take(3))?.clone() })
}

fn choose(world: &World) -> Issued {
    let (mut tabs, mark) = (world.tabs(), world.new_mark());
    // A person attends to a conversation that waits for them, more than to the others.
    let waiting = world.conversations.iter().filter(|key| {
        tabs.iter_mut().any(|tab| tab.user == key.user && tab.view(&key.id).session.run.status == Status::Interrupted)
    });
    let key = world.any(world.conversations.iter().chain(waiting)).unwrap().clone();
    let shown = &world.any(tabs.iter_mut().filter(|tab| tab.user == key.user)).unwrap().view(&key.id).session;
    let response = world.any(responses(world, shown, &mark)).filter(|_| world.chance(75));
    let (name, command) = response.unwrap_or_else(|| unprompted(world, &key, shown, &mark));
    Issued { name, key, command, mark, run: None, outcome: Outcome::Unknown }
}

/// One for each call that waits.
fn responses(world: &World, shown: &Session, mark: &str) -> Vec<(&'static str, Command)> {
    let prompts = &shown.run.prompts;
    let decisions = prompts.pending_tools.iter().map(|pending| {
        let written = pending.arguments["note"].as_str().unwrap();
        let (name, decision, note) = world.one_of([
            ("approval", DecisionKind::Approve, written),
            ("edited approval", DecisionKind::Edit, mark),
            ("rejection", DecisionKind::Reject, ""),
        ]);
        let arguments = (decision == DecisionKind::Edit).then(|| json!({ "note": mark }));
        let decision = Decision { call_id: pending.call_id.clone(), decision, arguments, reason: Some(mark.into()) };
        (name, Command::Decide(decision, note.into()))
    });
    let answers = prompts.interrupt_data.iter().flatten().filter(|wait| wait.kind != "approval").map(|wait| {
        let (text, data) = if wait.kind == "question" { (Some(mark.into()), None) } else { (None, Some(mark.into())) };
        ("answer", Command::Answer(Answer { call_id: wait.call_id.clone(), selected: None, text, skip: None, data }))
    });
    let in_browser = |call_id: CallId| match world.chance(50) {
        true => ("claim", Command::Claim(Claim { call_id, claimant: Some(mark.into()) })),
        false => {
            let result = BrowserResult { call_id, result: Some(mark.into()), error: None, display_text: None };
            ("browser result", Command::Result(result))
        }
    };
    let calls = shown.messages.iter().flat_map(|message| message.calls());
    let offered = calls.filter(|call| call.name == "locate" && call.status == CallStatus::Executing);
    decisions.chain(answers).chain(offered.map(|call| in_browser(call.call_id.clone()))).collect()
}

fn unprompted(world: &World, key: &ConversationKey, shown: &Session, mark: &str) -> (&'static str, Command) {
    let recent = |role| {
        let of_role = shown.messages.iter().rev().filter(|message| message.role == role);
        world.any(of_role.take(3)).map(|message| message.id.clone())
    };
    let send = |replaces| {
        Command::Send(SendMessage {
            message_id: Some(mark.replace('#', "m").into()),
            when_busy: Some(world.one_of([WhenBusy::Queue, WhenBusy::Queue, WhenBusy::Interrupt, WhenBusy::Reject])),
            replaces,
            ..SendMessage::new(key.id.clone(), format!("{}/{} says {mark}", key.user, key.id))
        })
    };
    let version = world.any(shown.messages.iter().flat_map(|message| message.versions.iter().flatten()));
    let runs = shown.queued.iter().map(|queued| Some(&queued.run_id)).chain([shown.run.run_id.as_ref(), None]);
    match (world.within(0..100), version) {
        (0..9, _) if !shown.messages.is_empty() => ("edit", send(recent(Role::User))),
        (9..21, _) => ("cancel", Command::Cancel(Cancel { run_id: world.any(runs).flatten().cloned() })),
        (21..30, _) => {
            let message_id = recent(Role::Assistant).filter(|_| world.chance(50));
            ("retry", Command::Retry(Retry { message_id }))
        }
        (30..38, Some(id)) => ("select version", Command::Select(SelectVersion { message_id: id.clone() })),
        (38..41, _) => ("rename", Command::Rename(Rename { title: mark.into() })),
        // A lone conversation is there to grow long.
        (41..45, _) if world.conversations.len() > 1 => ("delete", Command::Delete),
        (45..49, _) => ("sync", Command::Sync),
        (49..55, _) => ("snapshot", Command::Snapshot),
        _ => ("send", send(None)),
    }
}

/// Gives the run, for a send.
async fn perform(world: &World, runtime: &Runtime, issued: Issued) -> Result<Option<String>, Refusal> {
    let Issued { key, command, mark, .. } = issued;
    // The claims are stored with a run, and so mark a retry.
    let claims = Arc::new(JsonObject::from_iter([("mark".into(), mark.into())]));
    let (caller, id) = (&Caller { user: key.user.clone(), claims }, &key.id);
    match command {
        Command::Send(message) => return Ok(Some(runtime.send(caller, message).await?.run_id.to_string())),
        Command::Cancel(cancel) => {
            runtime.cancel(caller, id, cancel.clone()).await?;
            cancel.run_id.iter().for_each(|run| checks::run_has_ended(world, &key, run));
        }
        Command::Retry(retry) => runtime.regenerate(caller, id, retry).await?,
        Command::Select(version) => runtime.select_version(caller, id, version).await?,
        Command::Decide(decision, _) => runtime.decide(caller, id, decision).await?,
        Command::Answer(answer) => runtime.answer(caller, id, answer).await?,
        Command::Claim(claim) => runtime.claim(caller, id, claim).await?,
        Command::Result(result) => runtime.tool_result(caller, id, result).await?,
        Command::Rename(rename) => runtime.rename(caller, id, rename).await?,
        Command::Delete => runtime.delete(caller, id).await?,
        Command::Sync => runtime.sync(caller, id).await?,
        Command::Snapshot => checks::tabs_at_its_position_agree(world, &key, &runtime.snapshot(caller, id).await?),
    }
    Ok(None)
}
