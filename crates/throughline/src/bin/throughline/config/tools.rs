//! `[tools.NAME]`.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use throughline::{DecisionKind, HttpEndpoint, Schema, Tool, is_tool_name, middleware::Approvals};
use toml::Spanned;

use super::{
    Config,
    values::{Parsed, Period},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolTable {
    description: String,
    parameters: Option<Spanned<Value>>,
    url: Option<Spanned<String>>,
    browser: bool,
    headers: BTreeMap<String, Spanned<String>>,
    secret: Option<Spanned<String>>,
    approval: Option<Allowed>,
    approval_when: Option<Spanned<Value>>,
    display_text: Option<String>,
    timeout: Option<Parsed<Period>>,
    idempotent: bool,
    halts: bool,
}

/// The decisions that a person may make: none if the tool needs no approval.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Allowed(Vec<DecisionKind>);

impl TryFrom<Value> for Allowed {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let decisions = match value {
            Value::Bool(needed) => Some(DecisionKind::ALL.into_iter().filter(|_| needed).collect()),
            // An empty list could mean that nothing is allowed, or that nothing is needed.
            list => {
                serde_json::from_str(&list.to_string().to_lowercase()).ok().filter(|list: &Vec<_>| !list.is_empty())
            }
        };
        decisions
            .map(Self)
            .ok_or("it must be true, false, or a list of one or more of \"approve\", \"edit\" and \"reject\"")
    }
}

pub(super) struct ConfiguredTool {
    name: String,
    pub(super) tool: Tool,
    allowed: Vec<DecisionKind>,
    only_when: Option<Arc<Schema>>,
}

impl ConfiguredTool {
    /// Adds this tool's rule, if it has one.
    pub(super) fn guard(&self, approvals: Approvals) -> Approvals {
        if self.allowed.is_empty() {
            return approvals;
        }
        let only_when = self.only_when.clone();
        let applies = move |arguments: &_| only_when.as_ref().is_none_or(|schema| schema.check(arguments).is_ok());
        approvals.when(&self.name, self.allowed.clone(), applies)
    }
}

impl Config {
    pub(super) fn tools(&self) -> anyhow::Result<BTreeMap<String, ConfiguredTool>> {
        self.keys.tools.iter().map(|(name, table)| Ok((name.to_string(), self.tool(name, table)?))).collect()
    }

    fn tool(&self, name: &Spanned<String>, table: &ToolTable) -> anyhow::Result<ConfiguredTool> {
        if !is_tool_name(name.get_ref()) {
            return Err(self.source.fault(name, "a tool's name must be 1 to 64 characters of A-Z a-z 0-9 _ -"));
        }
        let mut parameters = json!({ "type": "object", "properties": {} });
        if let Some(given) = &table.parameters {
            Schema::of_arguments(given.get_ref()).map_err(self.tool_fault(name, "parameters", given))?;
            parameters = given.get_ref().clone();
        }
        let known = field_names(&parameters);
        let (key, description) = (name.get_ref(), &table.description);
        let mut tool = match (&table.url, table.browser) {
            (Some(url), false) => Tool::http(key, description, parameters, self.endpoint(name, table, url)?),
            (None, true) if table.secret.is_some() || !table.headers.is_empty() || table.idempotent || table.halts => {
                return Err(self
                    .source
                    .fault(name, format!("tools.{name}: `headers`, `secret`, `idempotent` and `halts` need a `url`")));
            }
            (None, true) => Tool::browser(key, description, parameters),
            _ => return Err(self.source.fault(name, format!("tools.{name}: give either `url` or `browser = true`"))),
        };
        tool = table.timeout.iter().fold(tool.idempotent(table.idempotent), |tool, period| tool.timeout(period.0.0));
        tool = if table.halts { tool.halts() } else { tool };
        tool = table.display_text.iter().fold(tool, Tool::display_text);

        let mut allowed = table.approval.as_ref().map(|allowed| allowed.0.clone());
        let mut only_when = None;
        if let Some(when) = &table.approval_when {
            if allowed.get_or_insert(DecisionKind::ALL.into()).is_empty() {
                return Err(self.tool_fault(name, "approval_when", when)("it contradicts `approval = false`"));
            }
            // A misspelt name could make the condition never hold, and the tool run unasked.
            if let Some(field) = field_names(when.get_ref()).into_iter().find(|field| !known.contains(field)) {
                return Err(self.tool_fault(name, "approval_when", when)(format!("`{field}` is not in `parameters`")));
            }
            only_when = Some(Schema::new(when.get_ref()).map_err(self.tool_fault(name, "approval_when", when))?.into());
        }
        Ok(ConfiguredTool { name: key.clone(), tool, allowed: allowed.unwrap_or_default(), only_when })
    }

    fn endpoint(
        &self,
        name: &Spanned<String>,
        table: &ToolTable,
        url: &Spanned<String>,
    ) -> anyhow::Result<HttpEndpoint> {
        let mut endpoint = HttpEndpoint::new(url.get_ref()).map_err(self.tool_fault(name, "url", url))?;
        for (header, value) in &table.headers {
            endpoint = endpoint.header(header, value.get_ref()).map_err(self.tool_fault(name, "headers", value))?;
        }
        // The application that makes the tokens has that secret already, so it can verify calls with no more set-up.
        match table.secret.as_ref().or(self.keys.auth.secret.as_ref()) {
            Some(secret) => endpoint.sign_with(secret.get_ref()).map_err(self.tool_fault(name, "secret", secret)),
            None => Ok(endpoint),
        }
    }

    fn tool_fault<T, E: Display>(
        &self,
        tool: &Spanned<String>,
        key: &str,
        value: &Spanned<T>,
    ) -> impl Fn(E) -> anyhow::Error {
        move |cause| self.source.fault(value, format!("tools.{tool}.{key}: {cause}"))
    }
}

/// Every field that a schema names, at any depth.
fn field_names(schema: &Value) -> Vec<String> {
    match schema {
        Value::Array(schemas) => schemas.iter().flat_map(field_names).collect(),
        Value::Object(keywords) => {
            let declared = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            declared.chain(required).map(str::to_owned).chain(keywords.values().flat_map(field_names)).collect()
        }
        _ => Vec::new(),
    }
}
