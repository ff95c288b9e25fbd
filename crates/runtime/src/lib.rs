//! Runs conversations: one actor for each, a topic for each user, and the agents' tools and middleware.
//!
//! A [`Runtime`] takes commands on behalf of a verified [`Caller`], and gives their events through a
//! [`Subscription`]. It knows nothing of HTTP.

mod actor;
mod agent;
mod attachments;
mod bridge;
mod builder;
mod clock;
mod cluster;
mod commands;
mod completion;
mod context;
mod endpoint;
mod erasure;
mod export;
mod files;
mod history;
mod housekeeping;
mod limits;
pub mod middleware;
mod queries;
mod reply_so_far;
mod request;
mod runtime;
mod send;
mod spending;
mod telemetry;
mod tool;
mod topic;
mod user;
mod webhooks;

pub use self::{
    agent::{Agent, AgentError, DEFAULT_AGENT},
    attachments::NewAttachment,
    builder::{RuntimeBuilder, StartError},
    clock::ManualClock,
    cluster::{Incoming, Link, NoAnswer, Peers},
    completion::CompletionError,
    context::Context,
    endpoint::{EndpointError, HttpEndpoint},
    files::FileSpace,
    limits::Limits,
    middleware::{EndRun, Middleware},
    reply_so_far::ReplySoFar,
    runtime::{Caller, Runtime},
    tool::{Schema, Tool, ToolContext, ToolError},
    topic::{Closed, Published},
    user::Subscription,
    webhooks::{Webhook, WebhookEvent},
};
