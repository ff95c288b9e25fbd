//! Real servers for tests, each on a loopback port and in a folder of its own, and gone once it is dropped.
//!
//! Everything here panics if it fails. Mark a test that needs a server `#[ignore = "needs PostgreSQL"]`.
#![cfg(unix)]

mod certificates;
mod nats;
mod nginx;
mod port;
mod postgres;
mod program;
mod server;

pub use self::{certificates::Certificates, nats::Nats, nginx::Nginx, port::Port, postgres::Postgres};
