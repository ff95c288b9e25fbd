//! From a request to the commands or the subscription that it stands for.

use async_graphql::{
    Name, Pos, Variables,
    parser::{
        parse_query,
        types::{ExecutableDocument, OperationDefinition, OperationType},
    },
};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_core::{JsonObject, Refusal, RefusalCode, SendStatus};
use throughline_runtime::Caller;

use super::{
    errors::{Error, Errors, invalid},
    inputs::{arguments, check_variable_types, with_defaults},
    limits::{self, too_large},
    plan::{Plan, Planner},
    schema::{Acknowledgement, Root, SCHEMA, SUBSCRIPTION},
    subscription::Subscription,
};
use crate::{Server, ServerOptions, fields, share::Share};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    query: String,
    operation_name: Option<String>,
    variables: Option<Variables>,
    /// None is supported, so only the type counts.
    #[serde(rename = "extensions")]
    _extensions: Option<JsonObject>,
}

pub(super) enum Operation {
    Query(Steps),
    Mutation(Steps),
    Subscription(Subscription),
}

/// The fields of a query or a mutation, each with its key in the result.
pub(super) struct Steps(Vec<(String, Step)>);

enum Step {
    Introspection(Value),
    Command { root: &'static Root, arguments: JsonObject, plan: Plan, location: Pos },
}

impl Request {
    pub(super) fn read(fields: JsonObject) -> Result<Self, Refusal> {
        fields::parse(fields).map_err(|refusal| RefusalCode::Malformed.because(refusal.detail))
    }

    /// Checks and plans the whole operation, so that a fault anywhere in it stops all of it.
    pub(super) async fn prepare(self, options: &ServerOptions) -> Result<Operation, Errors> {
        let mentions = limits::check_text(&self.query, options)?;
        let document = parse_query(&self.query)
            .map_err(|error| Error::at(RefusalCode::Malformed.because(error.to_string()), error.positions()))?;
        limits::check_selections(&document, options)?;
        check_variable_types(&document)?;
        let name = self.operation_name.filter(|name| !name.is_empty());
        let operation = choose(&document, name.as_deref())?;
        let variables = with_defaults(operation, self.variables.unwrap_or_default())?;
        limits::check_variables(&variables, &mentions, options)?;
        let mut introspected = validate(document.clone(), name, variables.clone()).await?;

        let planner = Planner { document: &document, variables: &variables, max_aliases: options.graphql_aliases };
        let collect = |root_type| planner.collect(root_type, [&operation.selection_set.node]);
        let (fields, kind): (_, fn(Steps) -> Operation) = match operation.ty {
            OperationType::Query => (collect("Query")?, Operation::Query),
            OperationType::Mutation => (collect("Mutation")?, Operation::Mutation),
            OperationType::Subscription => {
                return match &Vec::from_iter(collect("Subscription")?)[..] {
                    [(key, mentions)] if mentions[0].node.name.node == SUBSCRIPTION => {
                        Subscription::new(&planner, key, mentions).map(Operation::Subscription)
                    }
                    _ => Err(invalid(
                        format!("a subscription selects `{SUBSCRIPTION}` once"),
                        operation.selection_set.pos,
                    )),
                };
            }
        };
        if fields.len() > options.graphql_batch {
            return Err(
                too_large(format!("the operation has more than {} fields at its root", options.graphql_batch)).into()
            );
        }
        let steps = fields.into_iter().map(|(key, mentions)| {
            let (field, location) = (&mentions[0].node, mentions[0].pos);
            let Some(root) = SCHEMA.roots.iter().find(|root| root.field.name == field.name.node.as_str()) else {
                return Ok((key.into(), Step::Introspection(introspected[key].take())));
            };
            let (arguments, plan) =
                (arguments(root, field, &variables, options)?, planner.plan(&root.field.shape.name, &mentions)?);
            Ok((key.into(), Step::Command { root, arguments, plan, location }))
        });
        Ok(kind(Steps(steps.collect::<Result<_, Errors>>()?)))
    }
}

impl Steps {
    /// Carries the commands out in order, and gives the result as JSON. A refusal makes only its own field null.
    pub(super) async fn run(self, server: &Server, caller: &Caller, share: &mut Share) -> String {
        let (mut result, mut errors) = (String::from(r#"{"data":{"#), Vec::new());
        for (index, (key, step)) in self.0.into_iter().enumerate() {
            result.extend([if index == 0 { "\"" } else { ",\"" }, &key, "\":"]);
            match step {
                Step::Introspection(value) => result += &value.to_string(),
                Step::Command { root, arguments, plan, location } => {
                    let answer = carry_out(server, caller, root, arguments, share).await.unwrap_or_else(|refusal| {
                        errors.push(Error::at(refusal, [location]).in_field(&key));
                        "null".into()
                    });
                    plan.write(&answer, &mut result);
                }
            }
        }
        if errors.is_empty() { result + "}}" } else { result + &format!(r#"}},"errors":{}}}"#, json!(errors)) }
    }
}

async fn carry_out(
    server: &Server,
    caller: &Caller,
    root: &Root,
    arguments: JsonObject,
    share: &mut Share,
) -> Result<String, Refusal> {
    let conversation_id = arguments.get("conversationId").and_then(Value::as_str).map(Into::into);
    let answer = server.execute(caller, root.command.name, arguments, share).await?;
    let acknowledgement = Acknowledgement { conversation_id, status: SendStatus::Accepted };
    Ok(if root.is_silent { json!(acknowledgement).to_string() } else { answer.body })
}

/// Gives the values of the root fields that are introspection's.
async fn validate(document: ExecutableDocument, name: Option<String>, variables: Variables) -> Result<Value, Errors> {
    let mut request = async_graphql::Request::new("").variables(variables).only_introspection();
    request.operation_name = name;
    request.set_parsed_query(document);
    let response = SCHEMA.validator.execute_stream(request).next().await.unwrap_or_default();
    Errors::check(response.errors)?;
    Ok(json!(response.data))
}

fn choose<'a>(document: &'a ExecutableDocument, name: Option<&str>) -> Result<&'a OperationDefinition, Refusal> {
    let mut named = document.operations.iter().filter(|(own, _)| name.is_none() || own.map(Name::as_str) == name);
    match (named.next(), named.next()) {
        (Some((_, operation)), None) => Ok(&operation.node),
        _ => Err(RefusalCode::InvalidValue.because("`operationName` must name one of the query's operations")),
    }
}
