//! Events and commands in GraphQL, over HTTP and `graphql-transport-ws`.
//!
//! The schema is derived from the JSON protocol's types, and async-graphql parses, validates and introspects against
//! it. Results are cut from the JSON that commands and events already have, by a [plan](plan) made once an operation.

mod errors;
mod http;
mod inputs;
mod limits;
mod lobby;
mod operation;
mod plan;
mod schema;
mod subscription;
mod types;
mod websocket;

pub(super) use self::{
    http::{get, post},
    lobby::Lobby,
};
