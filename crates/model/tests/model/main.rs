//! The adapters through real sockets, and the chat controller.

mod anthropic;
mod chat;
mod controller;
mod controller_vectors;
mod errors;
mod gemini;
mod replies;
mod requests;
mod responses;
mod retries;
mod scripted;
mod settings;
mod splitting;
mod strictness;
mod support;
