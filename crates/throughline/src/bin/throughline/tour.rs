//! The guided tour, which a script gives while no model is connected.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use throughline::{
    Agent, AnsweredCall, DEFAULT_AGENT, DecisionKind, ModelRequest, Tool, ToolContext, ToolError, Turn,
    middleware::{Approvals, AskUser, Files, SubAgents, Todos},
    model::{Model, Script, ScriptedModel},
};

pub(crate) const NOTICE: &str = "No model is connected, so the replies are a scripted tour.";
pub(crate) const COMMANDS: &str = "\
# To connect a real model, start the server with one of these:
OPENAI_API_KEY=… throughline --model openai:MODEL
ANTHROPIC_API_KEY=… throughline --model anthropic:MODEL
GEMINI_API_KEY=… throughline --model gemini:MODEL
throughline --model openai-compatible:MODEL --base-url http://127.0.0.1:8080/v1";

const WORD_GAP: Duration = Duration::from_millis(15);
const HELPER: &str = "helper";
const CHARGE: &str = "pretend_to_charge";

const MENU: &str = "\
Everything else is real: this conversation is on disk, and each of your tabs follows it live. Send one of these words:

- **long**: a slow reply. Reload the page, open a second tab, press Stop or kill the server while it runs.
- **approval**: two tool calls that wait for you, even across a restart.
- **question**: the agent asks, and waits for your answers.
- **plan**: a to-do list, two sub-agents at work and a file to download.
- **markdown**: reasoning, a table and some code.";

const MARKDOWN: &str = "\
## What survives what

This is a scripted reply, here to show *Markdown*.

| When | Then |
|---|---|
| You reload | The text so far is shown, and the reply goes on. |
| You close the tab | The run finishes without you. |
| The server is killed | The run goes on after the restart. |

Any client can send a message:

```js
await fetch(\"/v1/messages\", {
  method: \"POST\",
  headers: { authorization: `Bearer ${token}` },
  body: JSON.stringify({ content: \"Hello\" }),
});
```";

pub(crate) fn model() -> Arc<dyn Model> {
    Arc::new(ScriptedModel::new(|request| script(request).paced(WORD_GAP)))
}

/// The tour's model with the tools and the sub-agent that its script calls.
pub(crate) fn agents() -> Vec<(String, Agent)> {
    let charge =
        Tool::new(CHARGE, "Pretends to charge a card.", pretend_to_charge).display_text("Charge a pretend card");
    let charging =
        |model| Agent::new(model).tool(charge.clone()).middleware(Approvals::new().always(CHARGE, DecisionKind::ALL));
    let guide = charging(model()).middleware(AskUser).middleware(Todos).middleware(Files::new());
    let helper = charging(Arc::new(ScriptedModel::new(|request| helper_script(request).paced(WORD_GAP))));
    vec![(DEFAULT_AGENT.into(), guide.middleware(SubAgents::new().agent(HELPER, ""))), (HELPER.into(), helper)]
}

#[derive(Deserialize, JsonSchema)]
struct Charge {
    customer: String,
    dollars: u32,
}

async fn pretend_to_charge(Charge { customer, dollars }: Charge, context: ToolContext) -> Result<String, ToolError> {
    for step in ["Contacting a pretend bank", "Waiting for its answer"] {
        context.report_progress(step);
        tokio::time::sleep(Duration::from_millis(600)).await;
    }
    context.set_display_text(format!("Pretended to charge {customer} ${dollars}"));
    Ok(format!("Pretended to charge {customer} ${dollars}. No money moved."))
}

fn script(request: &ModelRequest) -> Script {
    let text = request.latest_user_text().unwrap_or_default().to_lowercase();
    let has =
        |word: &str| text.split(|letter: char| !letter.is_alphabetic()).any(|said| said.trim_end_matches('s') == word);
    let can_call = |name: &str| request.tools.iter().any(|tool| tool.name == name);
    let steps_taken = request.turns.iter().rev().take_while(|turn| matches!(turn, Turn::Assistant(_))).count();
    if has("plan") && can_call("task") {
        plan(steps_taken)
    } else if let Some(Turn::Assistant(reply)) = request.turns.last() {
        Script::new().text(results(&reply.calls))
    } else if has("approval") && can_call(CHARGE) {
        approvals()
    } else if has("question") && can_call("ask_user") {
        questions()
    } else if has("markdown") {
        Script::new().reasoning("A model's reasoning appears here, folded away. This one is scripted.").text(MARKDOWN)
    } else if has("long") {
        let opening = Script::new().text("This scripted reply counts to forty. Reload the page, or press Stop.\n");
        (1..=40)
            .fold(opening, |script, n| script.text(format!("\n{n}. Still going.")).pause(Duration::from_millis(500)))
    } else {
        Script::new().text(format!("**{NOTICE}**\n\n{MENU}\n\n```sh\n{COMMANDS}\n```"))
    }
}

fn approvals() -> Script {
    Script::new()
        .text("The script has made two calls. Neither runs until you have decided on both. ")
        .text("Try deciding one, restarting the server, and then deciding the other.")
        .call(CHARGE, json!({ "customer": "Example Ltd", "dollars": 500 }))
        .call(CHARGE, json!({ "customer": "Sample Inc", "dollars": 40 }))
}

fn questions() -> Script {
    let options =
        |labels: &[&str]| Vec::from_iter(labels.iter().map(|label| json!({ "value": label, "label": label })));
    let (stacks, worries) =
        (options(&["React", "Vue", "Svelte"]), options(&["Reloads", "Approvals", "Crashes", "Cost"]));
    Script::new()
        .text("The script has three questions. Answer them in any order, from any tab.")
        .call("ask_user", json!({ "question": "What is your front end?", "kind": "single_select", "options": stacks, "allowOther": true }))
        .call("ask_user", json!({ "question": "What has given you trouble?", "kind": "multi_select", "options": worries }))
        .call("ask_user", json!({ "question": "What are you building?", "kind": "freeform" }))
}

fn plan(steps_taken: usize) -> Script {
    let todos = |statuses: [&str; 2]| {
        let items = ["Ask two sub-agents", "Write a report"].into_iter().zip(statuses);
        json!({ "todos": Vec::from_iter(items.map(|(content, status)| json!({ "id": content, "content": content, "status": status }))) })
    };
    let task = |prompt| json!({ "agent": HELPER, "prompt": prompt });
    match steps_taken {
        0 => Script::new()
            .text("The script makes a plan, and starts two sub-agents. One of them will need your approval.")
            .call("write_todos", todos(["in_progress", "pending"]))
            .call("task", task("Count to twenty."))
            .call("task", task("Charge a card.")),
        1 => Script::new()
            .call("write_todos", todos(["completed", "in_progress"]))
            .call("write_file", json!({ "path": "report.md", "content": "# Report\n\nA script wrote this file.\n" })),
        2 => Script::new().call("write_todos", todos(["completed", "completed"])),
        _ => Script::new().text("Done. `report.md` is among this conversation's files, in the store."),
    }
}

fn helper_script(request: &ModelRequest) -> Script {
    match request.turns.last() {
        Some(Turn::Assistant(reply)) => Script::new().text(results(&reply.calls)),
        _ if request.latest_user_text().is_some_and(|task| task.starts_with("Charge")) => {
            Script::new().text("This needs a person.").call(CHARGE, json!({ "customer": "Example Ltd", "dollars": 25 }))
        }
        _ => (1..=20).fold(Script::new(), |script, n| script.text(format!("{n} ")).pause(Duration::from_millis(150))),
    }
}

/// Results hold the user's own words, so they go in an indented block, where nothing is markup.
fn results(calls: &[AnsweredCall]) -> String {
    let lines = calls.iter().flat_map(|call| call.result.split(['\n', '\r'])).map(|line| format!("    {line}\n"));
    format!(
        "The run went on once every call had its result. A real model would now read:\n\n{}",
        String::from_iter(lines)
    )
}
