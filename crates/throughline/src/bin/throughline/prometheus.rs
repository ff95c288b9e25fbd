//! Metrics, on an address of their own, so that a proxy in front of the server never makes them public.

use std::{future::pending, time::Duration};

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::{net::TcpListener, runtime::Handle, time::sleep};

/// In seconds, from a commit to a long run.
const BUCKETS: [f64; 14] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 120., 300.];
/// Samples wait in memory until they are sorted into buckets, also if nobody scrapes.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) fn start(listener: TcpListener) -> anyhow::Result<()> {
    let recorder = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;
    describe();
    tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
    let kept = recorder.clone();
    tokio::spawn(async move {
        loop {
            sleep(UPKEEP_INTERVAL).await;
            kept.run_upkeep();
        }
    });
    let scrape = async move || {
        gauge!("throughline_tasks").set(Handle::current().metrics().num_alive_tasks() as f64);
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], recorder.render())
    };
    tokio::spawn(throughline::serve(listener, Router::new().route("/metrics", get(scrape)), pending()));
    Ok(())
}

fn describe() {
    describe_histogram!("throughline_run_seconds", "A run's work, until it ends or waits for a person.");
    describe_histogram!("throughline_model_seconds", "Each attempt at a reply.");
    describe_histogram!("throughline_model_first_output_seconds", "The wait for an attempt's first token.");
    describe_counter!("throughline_model_tokens_total", "Tokens, as providers report them.");
    describe_histogram!("throughline_tool_seconds", "Tool calls that run on the server.");
    describe_histogram!("throughline_commit_seconds", "A conversation's wait for the store.");
    describe_counter!("throughline_refusals_total", "Refused requests and commands, by HTTP status.");
    describe_counter!("throughline_webhook_failures_total", "Deliveries that a webhook did not take.");
    describe_gauge!("throughline_connections", "Live subscriptions.");
    describe_counter!(
        "throughline_connections_overflowed_total",
        "Subscriptions that were closed for reading too slowly."
    );
    describe_gauge!("throughline_conversations_awake", "Conversations in memory.");
    describe_gauge!("throughline_conversations_running", "Conversations at work.");
    describe_gauge!("throughline_messages_queued", "Messages that wait their turn in the conversations in memory.");
    describe_gauge!("throughline_tasks", "The server's async tasks.");
}
