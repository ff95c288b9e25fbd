//! A client for the Model Context Protocol, as middleware: it gives an agent the tools of MCP servers.
//!
//! An [`McpServer`] is a [`Program`] or an [`Endpoint`], and serves any number of agents through [`Mcp`].

mod call;
mod catalog;
mod endpoint;
mod fault;
mod listener;
mod listing;
mod middleware;
mod names;
mod program;
mod result;
mod server;
mod session;
mod sessions;
mod settings;

pub use self::{
    endpoint::Endpoint,
    fault::McpError,
    middleware::Mcp,
    program::Program,
    server::McpServer,
    settings::{McpSettings, Transport},
};
