//! What AI SDK and AG-UI share. Their clients post a history, and read one response that tells of one turn: a user's
//! message and the replies to it. The response ends when the run does, or when it waits for the client.

mod files;
mod follow;
mod ids;
mod narrator;
mod page;
mod prompts;
mod sending;
#[cfg(test)]
mod tests;
mod thread;
mod update;

pub(super) use self::{
    files::{ClientFile, FileUrls},
    follow::{Place, follow},
    ids::{client_metadata, shown_id},
    page::start_of_page,
    prompts::{Response, Wait, delegated, interrupt_id},
    sending::{ClientMessage, Sent},
    thread::Thread,
    update::{Chunk, Ending, Protocol, Update, Words},
};
