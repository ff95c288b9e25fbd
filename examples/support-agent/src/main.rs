//! `cargo run -p support-agent -- MODEL BASE_URL` serves the shop on a model that speaks chat completions.

use std::{env, sync::Arc, time::Duration};

use anyhow::Context;
use support_agent::{Sessions, agent, shop};
use throughline::{
    Runtime, SqliteStore,
    model::{ModelSettings, Provider},
};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let usage = "usage: support-agent MODEL BASE_URL";
    let mut model = ModelSettings::new(Provider::OpenAiCompatible, env::args().nth(1).context(usage)?);
    model.base_url = Some(env::args().nth(2).context(usage)?);
    let agent = agent(model.connect()?, Arc::default());
    let runtime = Runtime::builder(SqliteStore::open(".throughline")?).agent("default", agent).start().await?;

    let sessions = Sessions::default();
    println!("curl -b {} http://127.0.0.1:7070/support/v1/events", sessions.sign_in("customer"));
    let shutdown = async {
        _ = tokio::signal::ctrl_c().await;
        runtime.shutdown(Duration::from_secs(4)).await;
    };
    throughline::serve(TcpListener::bind("127.0.0.1:7070").await?, shop(runtime.clone(), sessions), shutdown).await;
    Ok(())
}
