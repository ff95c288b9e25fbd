//! Events and commands over a plain WebSocket.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{
        State,
        ws::{CloseFrame, Message},
    },
    http::{HeaderMap, Uri},
    response::{Response, Result},
};
use serde_json::{Value, json};
use throughline_core::Refusal;
use throughline_runtime::{Caller, Published};

use super::socket::{self, Dialect, Upgrade};
use crate::{ProblemResponse, Server, fields, live::Live, merge::Deltas, problem::problem};

struct Plain {
    server: Arc<Server>,
    caller: Caller,
    deltas: Deltas,
}

pub(super) async fn upgrade(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    uri: Uri,
    upgrade: Upgrade,
) -> Result<Response> {
    let upgrade = socket::accept(&server, upgrade, "throughline");
    let opened = async {
        let identity = server.identify(&headers, socket::offered(&headers, "bearer.")).await?;
        let deltas = Deltas::asked_for(&mut fields::query(&uri))?.unwrap_or_default();
        Ok::<_, Refusal>((Live::open(&server, &identity).await?, identity.caller, deltas))
    };
    match (opened.await, upgrade) {
        (Ok((live, caller, deltas)), upgrade) => {
            Ok(upgrade?.on_upgrade(move |socket| socket::serve(socket, live, Plain { server, caller, deltas })))
        }
        // A browser cannot read the status of a failed handshake, but it can read a close frame.
        (Err(refusal), Ok(upgrade)) if upgrade.selected_protocol().is_some() => {
            Ok(upgrade.on_upgrade(|socket| socket::close(socket, socket::refused(refusal))))
        }
        (Err(refusal), _) => Err(ProblemResponse(refusal).into()),
    }
}

impl Dialect for Plain {
    fn events(&self, batch: Vec<Arc<Published>>) -> Vec<Message> {
        let events = self.deltas.shape(batch);
        events.iter().map(|event| Message::Text(event.json().try_into().expect("JSON is UTF-8"))).collect()
    }

    fn heartbeat(&self, interval: Duration) -> Message {
        Message::text(json!({ "type": "heartbeat", "intervalMs": interval.as_millis() }).to_string())
    }

    async fn answer(&self, request: &[u8]) -> Result<Vec<Message>, CloseFrame> {
        let mut id = Value::Null;
        let outcome = async {
            let mut fields = fields::object(self.server.read_json(request)?)?;
            id = fields.remove("id").unwrap_or_default();
            self.server.execute(&self.caller, &fields::take::<String>(&mut fields, "command")?, fields).await
        };
        let (status, body) = match outcome.await {
            Ok(answer) => (answer.status.as_u16(), answer.body),
            Err(refusal) => (refusal.code.status(), json!(problem(refusal)).to_string()),
        };
        Ok(vec![Message::text(format!(r#"{{"type":"reply","id":{id},"status":{status},"body":{body}}}"#))])
    }
}
