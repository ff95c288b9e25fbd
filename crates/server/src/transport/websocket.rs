//! Events and commands over a plain WebSocket.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::request::Parts,
    response::{Response, Result},
};
use serde_json::{Value, json};
use throughline_core::Refusal;
use throughline_runtime::{Caller, Published};

use super::{
    handshake::{Handshake, offered},
    socket::{self, CloseFrame, Dialect, Message},
};
use crate::{ProblemResponse, Server, fields, live::Live, merge::Deltas, problem::problem, share::Share};

struct Plain {
    server: Arc<Server>,
    caller: Caller,
    deltas: Deltas,
}

pub(super) async fn upgrade(State(server): State<Arc<Server>>, request: Parts) -> Result<Response> {
    let (handshake, headers) = (Handshake::new(&server, &request, "throughline"), &request.headers);
    let opened = async {
        let identity = server.identify(headers, offered(headers, "bearer.")).await?;
        let deltas = Deltas::asked_for(&mut fields::query(&request.uri))?.unwrap_or_default();
        Ok::<_, Refusal>((Live::open(&server, &identity).await?, identity.caller, deltas))
    };
    match (opened.await, handshake) {
        (Ok((live, caller, deltas)), handshake) => {
            let share = server.share(&caller);
            Ok(handshake?.finish(share, move |socket| socket::serve(socket, live, Plain { server, caller, deltas })))
        }
        // A browser cannot read the status of a failed handshake, but it can read a close frame.
        (Err(refusal), Ok(handshake)) if handshake.has_subprotocol() => {
            Ok(handshake.finish(Share::anonymous(), |socket| socket::close(socket, socket::refused(refusal))))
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
        let (mut id, mut share) = (Value::Null, self.server.share(&self.caller));
        let outcome = async {
            let mut fields = fields::object(self.server.read_json(request, &mut share)?)?;
            id = fields.remove("id").unwrap_or_default();
            let command: String = fields::take(&mut fields, "command")?;
            self.server.execute(&self.caller, &command, fields, &mut share).await
        };
        let (status, body) = match outcome.await {
            Ok(answer) => (answer.status.as_u16(), answer.body),
            Err(refusal) => (refusal.code.status(), json!(problem(refusal)).to_string()),
        };
        Ok(vec![Message::text(format!(r#"{{"type":"reply","id":{id},"status":{status},"body":{body}}}"#))])
    }
}
