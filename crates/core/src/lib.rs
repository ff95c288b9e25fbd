//! Throughline's vocabulary and decisions, with no I/O and no runtime.
//!
//! A conversation is a log of [`Record`]s. The [`Conversation`] state machine decides which records, [`Event`]s
//! and [`Effect`]s follow from an input, [`Session`] folds events into what a client shows, and
//! [`ModelRequest::from_transcript`] derives what the model is asked.

mod attachment;
mod branch;
mod chunk;
mod command;
mod conversation;
mod draft;
mod event;
mod export;
#[cfg(test)]
mod generated;
mod ids;
mod json;
mod message;
mod page;
mod prompt;
mod record;
mod refusal;
mod request;
mod session;
#[cfg(test)]
mod simulation;
mod transcript;
mod usage;

pub use self::{
    attachment::*, branch::*, chunk::*, command::*, conversation::*, draft::*, event::*, export::*, ids::*, json::*,
    message::*, page::*, prompt::*, record::*, refusal::*, request::*, session::*, transcript::*, usage::*,
};
