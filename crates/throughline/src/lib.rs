//! Real-time agent chat that survives reloads, restarts and crashes.
//!
//! This crate is the `throughline` binary, and the library for putting the same server into your own axum service:
//!
//! ```no_run
//! use throughline::{Agent, JwtAuth, Runtime, Server, SqliteStore, model::{ModelSettings, Provider}};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let mut model = ModelSettings::new(Provider::OpenAiCompatible, "qwen3");
//! model.base_url = Some("http://127.0.0.1:8080/v1".into());
//! let agent = Agent::new(model.connect()?).system("You are a helpful assistant.");
//! let runtime = Runtime::builder(SqliteStore::open(".throughline")?).agent("default", agent).start().await?;
//!
//! let auth = JwtAuth::hs256(&std::env::var("JWT_SECRET")?)?;
//! let routes = Server::new(runtime.clone(), auth).into_router().merge(throughline::chat_page());
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:7070").await?;
//! throughline::serve(listener, routes, async {
//!     _ = tokio::signal::ctrl_c().await;
//!     runtime.shutdown(std::time::Duration::from_secs(5)).await;
//! })
//! .await;
//! # Ok(())
//! # }
//! ```

mod page;
mod serve;

pub use async_trait::async_trait;
#[cfg(feature = "cluster")]
pub use throughline_cluster as cluster;
pub use throughline_core::*;
#[cfg(feature = "mcp")]
pub use throughline_mcp as mcp;
pub use throughline_model as model;
pub use throughline_runtime::*;
pub use throughline_server::*;
pub use throughline_store::{self as store, SqliteStore};

pub use self::{page::chat_page, serve::serve};

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/tools.md")]
struct ToolsGuide;

#[cfg(all(doctest, feature = "mcp"))]
#[doc = include_str!("../../../docs/mcp.md")]
struct McpGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/agents.md")]
struct AgentsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct EmbeddingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/models.md")]
struct ModelsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/chat-controller.md")]
struct ChatControllerGuide;
