//! The middleware that gives an agent its servers' tools, and holds each call to the tool that it was written for.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use throughline_core::{DecisionKind, Gate, JsonObject, Message, ModelRequest, ToolCall};
use throughline_runtime::{Context, EndRun, Middleware, Schema, Tool, ToolContext, ToolError};

use crate::{
    McpServer,
    call::call,
    catalog::{Catalog, Target},
    listing::Listing,
};

/// What each call of the latest reply is for, by its id. It is on disk before a person is asked, so an approval is of
/// one server's tool, whatever its name has come to mean since.
type Bindings = BTreeMap<String, Target>;

/// Gives an agent the tools of MCP servers. Each call needs approval, unless its tool is in `auto_approve`.
pub struct Mcp {
    servers: Arc<[McpServer]>,
    own_tools: Mutex<HashSet<String>>,
    current: Mutex<Option<Arc<Offer>>>,
}

/// All that follows from one listing of each server.
struct Offer {
    listings: Vec<Arc<Listing>>,
    catalog: Catalog,
    tools: Vec<Tool>,
}

impl Mcp {
    /// An agent takes one of these, with all its servers. Each has no tools until it is [started](McpServer::start).
    pub fn new(servers: impl IntoIterator<Item = McpServer>) -> Self {
        Self { servers: servers.into_iter().collect(), own_tools: Mutex::default(), current: Mutex::default() }
    }

    fn offer(&self) -> Arc<Offer> {
        let mut current = self.current.lock();
        let listings = Vec::from_iter(self.servers.iter().map(McpServer::listing));
        current.take_if(|offer| !offer.listings.iter().zip(&listings).all(|(old, new)| Arc::ptr_eq(old, new)));
        current.get_or_insert_with(|| Arc::new(self.make_offer(listings))).clone()
    }

    fn make_offer(&self, listings: Vec<Arc<Listing>>) -> Offer {
        let catalog = Catalog::new(&self.servers, &listings, &self.own_tools.lock());
        let mut tools = Vec::new();
        for (server, listing) in self.servers.iter().zip(&listings) {
            for (name, target) in catalog.offered.iter().filter(|(_, target)| target.server == server.name()) {
                let remote = &listing.tools[&target.tool];
                // The server chooses the title, so whoever approves is also shown which server that is.
                let shown = format!("{}: {}", target.server, remote.title.as_ref().unwrap_or(&target.tool));
                let tool = self.tool(name, &remote.description, remote.parameters.clone(), Some(target.clone()));
                tools.push(tool.display_text(shown).timeout(server.settings().timeout));
            }
        }
        let longest = self.servers.iter().map(|server| server.settings().timeout).max().unwrap_or_default();
        let former = |name: &String| self.tool(name, "", json!({ "type": "object" }), None).timeout(longest);
        tools.extend(catalog.former.keys().map(former));
        Offer { listings, catalog, tools }
    }

    fn tool(&self, name: &str, description: &str, parameters: Value, meaning: Option<Target>) -> Tool {
        let servers = self.servers.clone();
        Tool::with_schema(name, description, parameters, move |arguments, context| {
            run_bound(servers.clone(), meaning.clone(), arguments, context)
        })
    }
}

/// Runs the tool that the call is bound to. `meaning` is what its name stands for now, whose schema it has passed.
async fn run_bound(
    servers: Arc<[McpServer]>,
    meaning: Option<Target>,
    arguments: JsonObject,
    context: ToolContext,
) -> Result<String, ToolError> {
    let target = context.state::<Bindings>().await?.remove(&**context.call_id()).ok_or(GONE)?;
    let server = servers.iter().find(|server| server.name() == target.server).ok_or(GONE)?;
    if meaning.as_ref() != Some(&target) {
        let listing = server.listing();
        let checked = Schema::of_arguments(&listing.tools.get(&target.tool).ok_or(GONE)?.parameters)?.check(&arguments);
        checked.map_err(|fault| format!("The call did not run: {fault}."))?;
    }
    call(server, &target.tool, arguments, context).await
}

const GONE: &str = "The call did not run: the tool that it was written for is no longer available.";

#[async_trait]
impl Middleware for Mcp {
    fn name(&self) -> &str {
        "mcp"
    }

    fn check(&self, tools: &[&str]) -> Result<(), String> {
        self.own_tools.lock().extend(tools.iter().map(ToString::to_string));
        self.current.lock().take();
        let mut names = HashSet::new();
        let repeated = self.servers.iter().find(|server| !names.insert(server.name()));
        repeated.map_or(Ok(()), |server| Err(format!("the server `{}` is given twice", server.name())))
    }

    fn changing_tools(&self) -> Vec<Tool> {
        self.offer().tools.clone()
    }

    async fn before_model(&self, _: &Context, request: &mut ModelRequest) -> Result<(), EndRun> {
        let offer = self.offer();
        request.tools.retain(|tool| !offer.catalog.former.contains_key(&tool.name));
        Ok(())
    }

    async fn after_model(&self, context: &Context, reply: &Message) -> Result<(), EndRun> {
        let offer = self.offer();
        let bind = |call: &ToolCall| Some((call.call_id.to_string(), offer.catalog.offered.get(&call.name)?.clone()));
        let bindings = Bindings::from_iter(reply.tool_calls.iter().flatten().filter_map(bind));
        if !bindings.is_empty() {
            // If this fails, the calls are left unbound, and none of them runs.
            _ = context.update_state(|state: &mut Bindings| *state = bindings).await;
        }
        Ok(())
    }

    async fn review_call(&self, context: &Context, call: &ToolCall) -> Gate {
        let Ok(bindings) = context.state::<Bindings>().await else { return Gate::Refused(GONE.into()) };
        let Some(Target { server, tool }) = bindings.get(&*call.call_id) else {
            let offer = self.offer();
            let renamed = offer.catalog.former.get(&call.name);
            return renamed.map_or(Gate::Open, |names| {
                Gate::invalid(&format!("there is no tool named `{}`; use `{}`", call.name, names.join("` or `")))
            });
        };
        match self.servers.iter().any(|one| one.name() == server && one.settings().auto_approve.contains(tool)) {
            true => Gate::Open,
            false => Gate::Approval(DecisionKind::ALL.into()),
        }
    }

    /// While a call waited, the config can have given its name to one of the agent's own tools.
    async fn before_tool(&self, context: &Context, call: &ToolCall) -> Result<(), ToolError> {
        let is_own = self.own_tools.lock().contains(&call.name);
        match is_own && context.state::<Bindings>().await?.contains_key(&*call.call_id) {
            true => Err(GONE.into()),
            false => Ok(()),
        }
    }
}
