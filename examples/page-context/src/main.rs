//! `cargo run -p page-context -- MODEL BASE_URL` serves the agent on a model that speaks chat completions.

use std::{env, time::Duration};

use anyhow::Context;
use page_context::{OpenOrder, Order};
use throughline::{
    Agent, JwtAuth, Runtime, Server, SqliteStore,
    model::{ModelSettings, Provider},
};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let usage = "usage: JWT_SECRET=… page-context MODEL BASE_URL";
    let mut model = ModelSettings::new(Provider::OpenAiCompatible, env::args().nth(1).context(usage)?);
    model.base_url = Some(env::args().nth(2).context(usage)?);
    let auth = JwtAuth::hs256(&env::var("JWT_SECRET").context(usage)?)?;

    let order = |id, owner: &str, item: &str| Order { id, owner: owner.into(), item: item.into() };
    let orders = [order(1, "first-user", "a kettle"), order(2, "second-user", "a lamp")].into();
    let agent = Agent::new(model.connect()?).system("You help with orders.").middleware(OpenOrder { orders });
    let runtime = Runtime::builder(SqliteStore::open(".throughline")?).agent("default", agent).start().await?;

    let listener = TcpListener::bind("127.0.0.1:7070").await?;
    println!("http://127.0.0.1:7070/#token={}", auth.sign("first-user", Duration::from_secs(3600))?);
    let routes = Server::new(runtime.clone(), auth).into_router().merge(throughline::chat_page());
    let shutdown = async {
        _ = tokio::signal::ctrl_c().await;
        runtime.shutdown(Duration::from_secs(4)).await;
    };
    throughline::serve(listener, routes, shutdown).await;
    Ok(())
}
