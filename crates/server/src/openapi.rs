//! The OpenAPI document, made from the same tables as the router.

use std::sync::LazyLock;

use axum::http::Method;
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};
use throughline_core::{AgentEvent, Problem};

use crate::{
    commands::{COMMANDS, Command},
    transport::{self, Exchange, Parameter, Route},
};

pub(crate) static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());

fn document() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    // A field that may be left out of a request is always there in a response, so the two differ.
    let mut requests = settings.clone().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut responses = settings.for_serialize().into_generator();

    let mut paths = json!({});
    let mut add = |method: &Method, path: String, mut operation: Value| {
        let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path =
            names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
        let others = operation["parameters"].as_array().cloned().unwrap_or_default();
        operation["parameters"] = in_path.chain(others).collect();
        paths[path][method.as_str().to_lowercase()] = operation;
    };
    for command in &*COMMANDS {
        add(&command.method, format!("/v1{}", command.path), describe_command(command, &mut requests, &mut responses));
    }
    for route in transport::routes() {
        add(&route.method, format!("/v1{}", route.path.replace("{*", "{")), describe_route(&route, &mut requests));
    }
    let ok = json!({ "description": "OK" });
    for (path, summary, responses) in [
        ("/healthz", "The process is up", json!({ "200": ok })),
        (
            "/readyz",
            "It takes runs",
            json!({ "200": ok, "503": { "description": "It does not, and the text says why" } }),
        ),
        ("/openapi.json", "This document", json!({ "200": ok })),
    ] {
        add(&Method::GET, path.into(), json!({ "summary": summary, "security": [], "responses": responses }));
    }

    responses.subschema_for::<AgentEvent>();
    let problem = json!({ "application/problem+json": { "schema": responses.subschema_for::<Problem>() } });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Throughline", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": "." }],
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer", "bearerFormat": "JWT" } },
            "responses": { "Refusal": { "description": "A refusal, which changes nothing unless it is a 504", "content": problem } },
            "schemas": responses.take_definitions(true),
        },
    })
}

fn describe_command(command: &Command, requests: &mut SchemaGenerator, responses: &mut SchemaGenerator) -> Value {
    let mut answer = json!({ "description": command.status.canonical_reason() });
    if command.status != 204 {
        answer["content"] = json!({ "application/json": { "schema": (command.response)(responses) } });
    }
    let mut operation = operation(command.name, command.summary, command.status.as_str(), answer);
    let request = (command.request)(requests).to_value();
    if command.method == Method::GET {
        let fields = request["properties"].as_object().into_iter().flatten();
        let is_required = |name: &str| request["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        operation["parameters"] =
            fields.map(|(name, schema)| query_parameter(name, schema.clone(), is_required(name))).collect();
    } else if command.method != Method::DELETE {
        let required = request["required"].is_array();
        operation["requestBody"] =
            json!({ "required": required, "content": { "application/json": { "schema": request } } });
    }
    operation
}

fn describe_route(route: &Route, requests: &mut SchemaGenerator) -> Value {
    let body = |kind: &str, schema: Value| json!({ "description": "OK", "content": { kind: { "schema": schema } } });
    let (status, answer) = match route.exchange {
        Exchange::Socket => ("101", json!({ "description": "A WebSocket" })),
        Exchange::Stream | Exchange::StreamOrNothing => ("200", body("text/event-stream", json!({ "type": "string" }))),
        Exchange::Text => ("200", body("text/plain", json!({ "type": "string" }))),
        Exchange::Bytes => ("200", body("*/*", json!({}))),
        Exchange::Upload => ("201", body("application/json", json!({ "$ref": "#/components/schemas/Attachment" }))),
        Exchange::Json => ("200", body("application/json", json!({}))),
        Exchange::GraphQl => ("200", graphql_response("The result, or a document's errors")),
    };
    let mut operation = operation(route.name, route.summary, status, answer);
    let parameter = |one: &Parameter| query_parameter(one.name, (one.schema)(requests).to_value(), one.is_required);
    operation["parameters"] = route.query.iter().map(parameter).collect();
    match route.exchange {
        Exchange::StreamOrNothing => {
            operation["responses"]["204"] = json!({ "description": "There is nothing to stream" });
        }
        Exchange::Upload => {
            operation["requestBody"] = json!({ "required": true, "content": { "application/octet-stream": {} } });
        }
        Exchange::GraphQl => {
            let mut refusal = graphql_response("A refusal, as `errors` unless it is of the origin or the handshake");
            refusal["content"]["application/problem+json"] =
                json!({ "schema": { "$ref": "#/components/schemas/Problem" } });
            ["4XX", "5XX"].into_iter().for_each(|status| operation["responses"][status] = refusal.clone());
        }
        _ => {}
    }
    if route.method == Method::POST {
        operation["requestBody"] =
            json!({ "required": true, "content": { "application/json": { "schema": { "type": "object" } } } });
    }
    operation
}

fn graphql_response(description: &str) -> Value {
    let body = json!({ "schema": { "type": "object" } });
    json!({ "description": description, "content": { "application/json": body, "application/graphql-response+json": body } })
}

fn operation(name: &str, summary: &str, status: &str, answer: Value) -> Value {
    let refusal = json!({ "$ref": "#/components/responses/Refusal" });
    json!({ "operationId": name, "summary": summary, "responses": { status: answer, "4XX": refusal, "5XX": refusal } })
}

/// A query has no null: a parameter is left out instead.
fn query_parameter(name: &str, mut schema: Value, required: bool) -> Value {
    if let Some(kind) = schema["type"].get(0) {
        schema["type"] = kind.clone();
    }
    json!({ "name": name, "in": "query", "required": required, "schema": schema })
}
