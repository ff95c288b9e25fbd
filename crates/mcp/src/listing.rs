//! The tools that one server has.

use std::{
    collections::{BTreeMap, VecDeque, btree_map::Entry},
    mem,
};

use rmcp::model::{PaginatedRequestParams, Tool};
use serde_json::Value;
use throughline_runtime::Schema;
use tokio::time::timeout;

use crate::{McpError, McpSettings, names, session::Session};

/// Many times what a model can be given. They end a list that would go on for ever.
const MAX_PAGES: usize = 1024;
const MAX_TOOLS: usize = 1024;
const MAX_BYTES: usize = 8 << 20;

/// By the server's own names. Their order is the same from one listing to the next, as prompt caches need.
pub(crate) type Tools = BTreeMap<String, RemoteTool>;

#[derive(Clone, PartialEq)]
pub(crate) struct RemoteTool {
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    pub(crate) parameters: Value,
    /// Whether the schema may ask for arguments to be repeated in HTTP headers.
    pub(crate) has_header_arguments: bool,
}

impl From<Tool> for RemoteTool {
    fn from(tool: Tool) -> Self {
        let mut parameters = (*tool.input_schema).clone();
        // Some providers refuse an object's schema without it.
        parameters.entry("properties").or_insert_with(|| Value::Object(Default::default()));
        let parameters = Value::from(parameters);
        Self {
            title: tool.title.or_else(|| tool.annotations?.title),
            description: tool.description.unwrap_or_default().into(),
            has_header_arguments: parameters.to_string().contains("\"x-mcp-header\""),
            parameters,
        }
    }
}

pub(crate) async fn fetch(session: &Session, settings: &McpSettings) -> Result<Tools, McpError> {
    let tools = timeout(settings.patience(), read_pages(session, settings)).await;
    tools.map_err(|_| McpError(format!("it did not list its tools within {:?}", settings.patience())))?
}

async fn read_pages(session: &Session, settings: &McpSettings) -> Result<Tools, McpError> {
    let (mut tools, mut bytes, mut cursor, mut had_empty_cursor) = (Tools::new(), 0, None, false);
    for _ in 0..MAX_PAGES {
        let page = session.peer.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await;
        let page =
            page.map_err(|error| McpError(format!("cannot list its tools: {}", McpError::of_request(&error))))?;
        for tool in
            page.tools.into_iter().filter(|tool| settings.tools.as_ref().is_none_or(|it| it.contains(&*tool.name)))
        {
            let Entry::Vacant(place) = tools.entry(tool.name.to_string()) else { continue };
            bytes += serde_json::to_vec(&tool).map_or(0, |json| json.len());
            place.insert(tool.into());
            if tools.len() > MAX_TOOLS || bytes > MAX_BYTES {
                let limit = format!("{MAX_TOOLS} tools or {MAX_BYTES} bytes");
                return Err(McpError(format!("its list is over the limit of {limit}: choose some with `tools`")));
            }
        }
        // An empty cursor is valid. Some servers mean the end by it and then start over, so it is followed only once.
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty() || !mem::replace(&mut had_empty_cursor, true));
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(McpError(format!("its list of tools did not end within {MAX_PAGES} pages")))
}

#[derive(Default)]
pub(crate) struct Listing {
    /// The tools that can be used.
    pub(crate) tools: Tools,
    /// The plain names of tools that have gone, newest first. A model may still be writing a call to one.
    pub(crate) retired: VecDeque<String>,
    /// What an operator should hear of.
    pub(crate) warnings: Vec<String>,
}

impl Listing {
    /// The listing that follows this one. It compiles each schema, which can take long.
    pub(crate) fn next(&self, mut tools: Tools, settings: &McpSettings) -> Self {
        let mut warnings = Vec::new();
        for (key, names) in [("auto_approve", Some(&settings.auto_approve)), ("tools", settings.tools.as_ref())] {
            let missing = names.into_iter().flatten().filter(|name| !tools.contains_key(*name));
            warnings.extend(missing.map(|name| format!("`{key}` names {name:?}, which is not one of its tools")));
        }
        tools.retain(|name, tool| {
            let left_out = |fault| warnings.push(format!("{name:.128?} is left out for its schema: {fault:.256?}"));
            Schema::of_arguments(&tool.parameters).map_err(left_out).is_ok()
        });
        let gone = self.tools.keys().filter(|name| !tools.contains_key(*name)).filter_map(|name| names::plain(name));
        let retired = gone.chain(self.retired.iter().cloned()).take(4 * MAX_TOOLS).collect();
        Self { tools, retired, warnings }
    }
}
