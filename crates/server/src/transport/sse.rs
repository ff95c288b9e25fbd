//! Events as Server-Sent Events.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};

use crate::{
    Identity, ProblemResponse, Server,
    live::{Live, Signal},
};

pub(super) async fn events(State(server): State<Arc<Server>>, identity: Identity) -> Result<Response, ProblemResponse> {
    let mut live = Live::open(&server, &identity)?;
    let chunks = stream::poll_fn(move |context| live.poll_signal(context).map(encode));
    let headers = [
        ("content-type", "text/event-stream"),
        // These two keep proxies from compressing or buffering, which would hold tokens back.
        ("cache-control", "no-store, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(chunks.map(Ok::<_, Infallible>))).into_response())
}

/// A batch is one chunk, and so one write. An event's JSON is a single line, so it needs no escaping.
fn encode(signal: Signal) -> Option<Vec<u8>> {
    match signal {
        Signal::Events(batch) => {
            let lines: Vec<&[u8]> = batch.iter().flat_map(|event| [&b"data: "[..], &event.json, b"\n\n"]).collect();
            Some(lines.concat())
        }
        Signal::Heartbeat(interval) => Some(format!(": heartbeat {}\n\n", interval.as_millis()).into()),
        Signal::Expired | Signal::Closed(_) => None,
    }
}
