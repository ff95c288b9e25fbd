//! The tools of an agent's servers, under the names that its model sees.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{McpServer, listing::Listing, names};

const USUAL_MAX_TOOLS: usize = 128;

/// A tool by its server's name and its own, which no clash can change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub(crate) server: String,
    pub(crate) tool: String,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub(crate) offered: BTreeMap<String, Target>,
    /// Each tool's other name, with the names that are offered in its place. A call may be waiting under it from
    /// before a clash began or ended.
    pub(crate) former: BTreeMap<String, Vec<String>>,
}

impl Catalog {
    /// A tool keeps its plain name unless another has it, or had it. Then neither does.
    pub(crate) fn new(servers: &[McpServer], listings: &[Arc<Listing>], own_tools: &HashSet<String>) -> Self {
        let mut holders = HashMap::<String, usize>::new();
        for listing in listings {
            let current = Vec::from_iter(listing.tools.keys().filter_map(|tool| names::plain(tool)));
            let retired = &HashSet::<&String>::from_iter(&listing.retired) - &HashSet::from_iter(&current);
            for name in current.iter().chain(retired) {
                *holders.entry(name.clone()).or_default() += 1;
            }
        }
        let is_free = |name: &String| {
            !own_tools.contains(name) && !servers.iter().any(|server| names::is_reserved(name, server.name()))
        };
        let mut catalog = Self::default();
        for (server, listing) in servers.iter().zip(listings) {
            for tool in listing.tools.keys() {
                let qualified = names::qualified(server.name(), tool);
                let (name, other) = match names::plain(tool).filter(is_free) {
                    Some(plain) if holders[&plain] == 1 => (plain, Some(qualified)),
                    plain => (qualified, plain),
                };
                if own_tools.contains(&name) || catalog.offered.contains_key(&name) {
                    tracing::warn!(server = server.name(), tool = name, "an MCP tool is left out: its name is taken");
                    continue;
                }
                if let Some(other) = other.filter(|other| !own_tools.contains(other)) {
                    catalog.former.entry(other).or_default().push(name.clone());
                }
                catalog.offered.insert(name, Target { server: server.name().into(), tool: tool.clone() });
            }
        }
        catalog.former.retain(|name, _| !catalog.offered.contains_key(name));
        if catalog.offered.len() + own_tools.len() > USUAL_MAX_TOOLS {
            tracing::warn!(
                "an agent has over {USUAL_MAX_TOOLS} tools, which providers may refuse: choose some with `tools`"
            );
        }
        catalog
    }
}
