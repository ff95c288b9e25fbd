//! The server from the outside: the real binary or the embedded router, over real sockets and a real database.
//!
//! These are one test program, because each further one would be linked on its own.

mod agents;
mod approvals;
mod attachments;
mod auth;
mod backup;
mod browser_tools;
mod cli;
mod cluster;
mod config;
mod crashes;
mod embedding;
mod endings;
mod erasure;
mod export;
mod files;
mod fuzzing;
mod guarantees;
mod http_tools;
mod jwks;
mod limits;
mod middleware;
mod models;
mod monitoring;
mod openapi;
mod paging;
mod questions;
mod queue;
mod reconnect;
mod refusals;
mod restart;
mod retention;
mod rust_tools;
mod simulation;
mod sleep;
mod spending;
mod stop;
mod sub_agents;
mod summarize;
mod support;
mod title;
mod todos;
mod versions;
mod webhooks;
mod websocket;
