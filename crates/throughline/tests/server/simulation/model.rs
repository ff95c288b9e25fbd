//! A model that checks each request, and answers it at random.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};
use throughline::{
    CallPiece, Chunk, Finish, ModelRequest, Turn, is_tool_name,
    model::{ModelError, ModelErrorKind, Script},
};

use super::world::World;

pub(super) const LAST_REPLY: &str = "All is well.";

pub(super) fn reply(world: &World, request: &ModelRequest) -> Script {
    world.count("model request");
    let fault = fault_in(request);
    world.require(fault.is_none(), || format!("a model request {}: {:?}", fault.unwrap(), request.turns));
    if matches!(request.turns.first(), Some(Turn::User(first)) if first.text.starts_with("[A summary")) {
        world.count("reached: a request with a summary");
    }
    if world.faults().are_over {
        return Script::new().text(LAST_REPLY);
    }
    let script = Script::new().paced(world.millis(1..12)).pause(world.millis(0..20));
    let rate = world.faults().model_rate;
    if !world.chance(rate) {
        return whole(world, request, script);
    }
    let error = |kind| ModelError::new(kind, "simulated");
    let (fault, script) = match world.within(0..7) {
        0 => ("error", script.fail(error(ModelErrorKind::ServerError))),
        1 => ("context length", script.fail(error(ModelErrorKind::ContextLength))),
        2 => ("cut", whole(world, request, script).fail(error(ModelErrorKind::Interrupted))),
        3 => ("restart", whole(world, request, whole(world, request, script).chunk(Chunk::Restart))),
        4 => ("silence", words(world, script).pause(Duration::from_secs(3)).fail(error(ModelErrorKind::Timeout))),
        5 => {
            let name = world.one_of(["note", "pay", "no such tool"]);
            let arguments = world.one_of([r#"{"note":"#, "[]", r#"{"note":1}"#, "{}{}"]);
            let finish = world.one_of([Finish::ToolCalls, Finish::Length]);
            ("broken arguments", script.chunk(call(0, None, name, arguments.into())).finish(finish))
        }
        _ => {
            let note = |index| call(index, Some("same"), "note", arguments(world, "note").to_string());
            ("repeated call id", script.chunk(note(0)).chunk(note(1)))
        }
    };
    world.count(format!("model fault: {fault}"));
    script
}

/// What a provider would refuse, or no conversation can have come to.
fn fault_in(request: &ModelRequest) -> Option<&'static str> {
    let is_plain_reply = |turn: &Turn| matches!(turn, Turn::Assistant(reply) if reply.calls.is_empty());
    if !matches!(request.turns.first(), Some(Turn::User(_))) {
        return Some("does not begin with the user");
    }
    let after_plain_replies = request.turns.split(is_plain_reply).skip(1);
    if after_plain_replies.map(<[Turn]>::first).any(|next| !matches!(next, Some(Turn::User(_)))) {
        return Some("has a plain reply that the user does not follow");
    }
    let (mut ids, mut places) = (HashSet::new(), HashSet::new());
    request.turns.iter().find_map(|turn| match turn {
        Turn::User(message) => {
            places.extend(message.text.split_once(" says ").map(|(place, _)| place));
            let is_repeated = message.id.as_deref().is_some_and(|id| !ids.insert(id));
            let faults = [
                (message.text.trim().is_empty(), "has a blank message"),
                (is_repeated, "has a message twice"),
                (places.len() > 1, "has messages of two conversations"),
            ];
            faults.into_iter().find_map(|(is_so, fault)| is_so.then_some(fault))
        }
        Turn::Assistant(reply) => {
            let attempts: HashSet<_> = reply.text.split_whitespace().filter(|word| word.starts_with('#')).collect();
            let faults = [
                (reply.text.trim().is_empty() && reply.calls.is_empty(), "has a blank reply"),
                (attempts.len() > 1, "has a reply made of two attempts"),
                (reply.calls.iter().any(|call| !ids.insert(call.id())), "has a call id twice"),
                (reply.calls.iter().any(|call| !is_tool_name(&call.name)), "has an invalid tool name"),
                // Each tool here gives some output.
                (reply.calls.iter().any(|call| &*call.result == "(no output)"), "has a call with no result"),
            ];
            faults.into_iter().find_map(|(is_so, fault)| is_so.then_some(fault))
        }
    })
}

/// Each attempt repeats a word of its own.
fn words(world: &World, script: Script) -> Script {
    script.text(format!("{} ", world.new_mark()).repeat(world.within(0..4) as usize))
}

fn whole(world: &World, request: &ModelRequest, script: Script) -> Script {
    let script = words(world, if world.chance(10) { script.reasoning("Let me see.") } else { script });
    let has_results = matches!(request.turns.last(), Some(Turn::Assistant(_)));
    let count = if world.chance(if has_results { 25 } else { 65 }) { world.one_of([1, 1, 2, 3]) } else { 0 };
    // An approval inside a task is the longest way to a tool's run, so those two come more often.
    let favoured = request.tools.iter().filter(|tool| matches!(&*tool.name, "pay" | "task"));
    let tools = (0..count).filter_map(|_| world.any(request.tools.iter().chain(favoured.clone()))).enumerate();
    let calls = tools.map(|(index, tool)| call(index, None, &tool.name, arguments(world, &tool.name).to_string()));
    calls.fold(script, Script::chunk).usage(10, 3)
}

fn call(index: usize, provider_id: Option<&str>, name: &str, arguments: String) -> Chunk {
    Chunk::Call(CallPiece { index, provider_id: provider_id.map(Into::into), name: Some(name.into()), arguments })
}

fn arguments(world: &World, tool: &str) -> Value {
    let mark = world.new_mark();
    match tool {
        "ask_user" => json!({ "question": mark }),
        "write_todos" => json!({ "todos": [{ "id": "1", "content": mark, "status": "pending" }] }),
        "task" => json!({ "agent": "helper", "prompt": mark }),
        _ => json!({ "note": mark }),
    }
}
