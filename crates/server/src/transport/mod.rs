//! The transports. Each translates, and decides nothing.

mod ag_ui;
mod ai_sdk;
mod attachments;
mod download;
#[cfg(feature = "graphql")]
mod graphql;
mod handshake;
mod http;
mod phoenix;
mod request;
mod socket;
mod sse;
mod turn;
mod websocket;
mod wire;

use std::sync::Arc;

use axum::{
    Router,
    handler::Handler,
    http::Method,
    routing::{MethodRouter, on},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::{Server, commands::split_route, merge::Deltas};

/// Every route under `/v1` that is not a [command](crate::commands).
pub(crate) fn routes() -> Vec<Route> {
    use Exchange::{Socket, Stream};
    vec![
        Route::new("events", "GET /events", Stream, sse::events)
            .about("The user's events: each `data:` line is an `AgentEvent`")
            .optional::<Deltas>("deltas"),
        Route::new("websocket", "GET /ws", Socket, websocket::upgrade)
            .about("Events and commands, as JSON frames")
            .optional::<Deltas>("deltas"),
        Route::new("phoenix", "GET /socket/websocket", Socket, phoenix::upgrade)
            .about("Events and commands, on Phoenix Channels v2")
            .required::<String>("vsn")
            .optional::<String>("token")
            .optional::<Deltas>("deltas"),
        Route::new("download", "GET /conversations/{conversationId}/files/{*path}", Exchange::Text, download::file)
            .about("A file, as a download")
            .optional::<bool>("shared"),
        Route::new("put_attachment", "PUT /attachments", Exchange::Upload, attachments::put)
            .about("Upload the body as a file, to attach to a message")
            .required::<String>("name")
            .optional::<String>("agent")
            .optional::<String>("conversationId"),
        Route::new("get_attachment", "GET /attachments/{attachmentId}", Exchange::Bytes, attachments::get)
            .about("An attachment, as a download"),
        Route::new("ai_sdk_chat", "POST /ai-sdk/chat", Stream, ai_sdk::chat)
            .about("Take what is new in a `useChat` request, and give the reply as a UI message stream"),
        Route::new(
            "ai_sdk_stream",
            "GET /ai-sdk/chat/{conversationId}/stream",
            Exchange::StreamOrNothing,
            ai_sdk::resume,
        )
        .about("The reply in progress, from its start, as a UI message stream; 204 if there is none")
        .optional::<ai_sdk::Replay>("replay"),
        Route::new("ai_sdk_messages", "GET /ai-sdk/chat/{conversationId}/messages", Exchange::Json, ai_sdk::messages)
            .about("A page of the history as `UIMessage`s, oldest first")
            .optional::<String>("before")
            .optional::<u64>("limit"),
        Route::new("ag_ui", "POST /ag-ui", Stream, ag_ui::run)
            .about("Take what is new in a `RunAgentInput`, and give the run as AG-UI events"),
        #[cfg(feature = "graphql")]
        Route::new("graphql_get", "GET /graphql", Exchange::GraphQl, {
            let lobby = graphql::Lobby::default();
            move |server, request| graphql::get(lobby, server, request)
        })
        .about("A GraphQL query, or a `graphql-transport-ws` WebSocket")
        .required::<String>("query")
        .optional::<String>("operationName")
        .optional::<String>("variables"),
        #[cfg(feature = "graphql")]
        Route::new("graphql_post", "POST /graphql", Exchange::GraphQl, graphql::post)
            .about("A GraphQL query or mutation"),
    ]
}

pub(crate) fn router() -> Router<Arc<Server>> {
    routes().into_iter().fold(http::router(), |router, route| router.route(route.path, route.handler))
}

/// A handler, with what the OpenAPI document says of it.
pub(crate) struct Route {
    pub(crate) name: &'static str,
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) exchange: Exchange,
    pub(crate) summary: &'static str,
    pub(crate) query: Vec<Parameter>,
    handler: MethodRouter<Arc<Server>>,
}

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) schema: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) is_required: bool,
}

/// What a route answers with.
#[derive(Clone, Copy)]
pub(crate) enum Exchange {
    Json,
    /// JSON, in which refusals are GraphQL's errors.
    #[cfg_attr(not(feature = "graphql"), expect(dead_code))]
    GraphQl,
    Text,
    /// A file goes up, and its description comes back.
    Upload,
    Bytes,
    Stream,
    StreamOrNothing,
    Socket,
}

impl Route {
    fn new<T: 'static>(
        name: &'static str,
        route: &'static str,
        exchange: Exchange,
        handler: impl Handler<T, Arc<Server>>,
    ) -> Self {
        let (method, path) = split_route(route);
        Self { handler: handle(&method, handler), name, method, path, exchange, summary: "", query: Vec::new() }
    }

    fn about(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    fn required<T: JsonSchema>(mut self, name: &'static str) -> Self {
        self.query.push(Parameter { name, schema: T::json_schema, is_required: true });
        self
    }

    fn optional<T: JsonSchema>(mut self, name: &'static str) -> Self {
        self.query.push(Parameter { name, schema: T::json_schema, is_required: false });
        self
    }
}

fn handle<T: 'static>(method: &Method, handler: impl Handler<T, Arc<Server>>) -> MethodRouter<Arc<Server>> {
    on(method.clone().try_into().expect("the tables hold only standard methods"), handler)
}
