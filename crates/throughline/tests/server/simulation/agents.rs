//! An agent and a sub-agent, with one tool of each kind. The tools note each time that they run.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use throughline::{
    Agent, DEFAULT_AGENT, DecisionKind, JsonObject, Tool, ToolContext, ToolError,
    middleware::{Approvals, AskUser, SubAgents, Summarize, Title, Todos},
    model::{Model, ScriptedModel, fallback},
};
use tokio::time::sleep;

use super::{model, world::World};

const TOOL_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn agents(world: &Arc<World>) -> [(&'static str, Agent); 2] {
    let model: Arc<dyn Model> = Arc::new(ScriptedModel::new({
        let world = world.clone();
        move |request| model::reply(&world, request)
    }));
    let model = fallback(vec![model; world.one_of([1, 1, 2])]);
    let mut helper = Agent::new(model)
        .max_steps(4)
        .tool(tool(world, "note"))
        .tool(tool(world, "look").idempotent(true))
        .tool(tool(world, "pay"))
        .tool(tool(world, "confirm"))
        .middleware(Approvals::new().always("pay", DecisionKind::ALL))
        .middleware(AskUser)
        .middleware(SubAgents::new().agent("helper", ""));
    if world.chance(40) {
        helper = helper.middleware(Summarize::new().context_tokens(100));
    }
    let main = helper
        .clone()
        .tool(tool(world, "finish").halts())
        .tool(Tool::browser("locate", "", parameters()).timeout(TOOL_TIMEOUT))
        .middleware(Todos)
        .middleware(Title::new());
    [(DEFAULT_AGENT, main), ("helper", helper)]
}

fn parameters() -> Value {
    json!({ "type": "object", "properties": { "note": { "type": "string" } }, "required": ["note"] })
}

fn tool(world: &Arc<World>, name: &'static str) -> Tool {
    let world = world.clone();
    Tool::with_schema(name, "", parameters(), move |arguments, context| run(world.clone(), name, arguments, context))
        .timeout(TOOL_TIMEOUT)
}

async fn run(
    world: Arc<World>,
    name: &'static str,
    arguments: JsonObject,
    context: ToolContext,
) -> Result<&'static str, ToolError> {
    world.crash_point().await;
    note_run(&world, name, arguments["note"].as_str().unwrap(), &context);
    context.report_progress("working");
    // The one that may run again is slow, so that crashes often find it at work.
    let usual = world.millis(if name == "look" { 0..900 } else { 0..120 });
    sleep(if world.chance(4) { TOOL_TIMEOUT * 2 } else { usual }).await;
    world.crash_point().await;
    match name {
        "confirm" if context.resumed().is_none() => Err(ToolError::pause(json!("Sure?"))),
        _ if world.chance(10) => Err("It failed.".into()),
        _ => Ok("Done."),
    }
}

fn note_run(world: &World, name: &str, note: &str, context: &ToolContext) {
    let (call, half) = (context.call_id(), if context.resumed().is_some() { "second" } else { "first" });
    world.count(format!("tool run: {name}"));
    let is_new = [&**call, note].map(|known_by| world.ledger().tool_runs.insert(format!("{known_by} {half}")));
    match name {
        "look" if is_new != [true; 2] => world.count("reached: an idempotent tool run again"),
        _ => world.require(is_new == [true; 2], || format!("the tool `{name}` ran twice for {call}")),
    }
    if name == "pay" {
        if context.depth() > 0 {
            world.count("reached: an approved tool in a sub-agent");
        }
        let mut ledger = world.ledger();
        let issued = ledger.commands.len();
        ledger.payments.push((call.clone(), note.into(), issued));
    }
}
