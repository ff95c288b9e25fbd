//! Opening a WebSocket. axum's own handshake would leave no place for a [`Wire`].

use axum::{
    body::Body,
    http::{HeaderMap, HeaderName, HeaderValue, Request, header, request::Parts},
    response::{IntoResponse, Response},
};
use hyper::upgrade::OnUpgrade;
use throughline_core::RefusalCode;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        handshake::server::create_response,
        protocol::{Role, WebSocketConfig},
    },
};

use super::wire::Wire;
use crate::{ProblemResponse, Server, share::Share};

/// Most sockets only listen, and the default would cost each of them 128 KiB.
const READ_BUFFER_BYTES: usize = 1024;

pub(super) type WebSocket = WebSocketStream<Wire>;

pub(super) struct Handshake {
    response: Response<()>,
    upgrade: OnUpgrade,
    max_message: usize,
}

/// The request does not open a WebSocket of the one version that there is.
pub(super) struct BadHandshake(String);

impl IntoResponse for BadHandshake {
    fn into_response(self) -> Response {
        let problem = ProblemResponse(RefusalCode::Malformed.because(self.0));
        ([(header::SEC_WEBSOCKET_VERSION, "13")], problem).into_response()
    }
}

impl Handshake {
    /// Picks `subprotocol` if the client offers it.
    pub(super) fn new(server: &Server, request: &Parts, subprotocol: &'static str) -> Result<Self, BadHandshake> {
        let mut plain = Request::from_parts(request.clone(), ());
        // The library reads only the first line of this list, and takes no tabs in it.
        if listed(&request.headers, header::CONNECTION).any(|option| option.eq_ignore_ascii_case("upgrade")) {
            plain.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        }
        let mut response = create_response(&plain).map_err(|fault| BadHandshake(fault.to_string()))?;
        if listed(&request.headers, header::SEC_WEBSOCKET_PROTOCOL).any(|offered| offered == subprotocol) {
            response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(subprotocol));
        }
        let upgrade = request.extensions.get().cloned();
        let upgrade = upgrade.ok_or_else(|| BadHandshake("this connection cannot become a WebSocket".into()))?;
        Ok(Self { response, upgrade, max_message: server.options.request_body })
    }

    pub(super) fn has_subprotocol(&self) -> bool {
        self.response.headers().contains_key(header::SEC_WEBSOCKET_PROTOCOL)
    }

    /// Gives the response, and serves the socket once that has been sent.
    pub(super) fn finish<Serving>(
        self,
        share: Share,
        serve: impl FnOnce(WebSocket) -> Serving + Send + 'static,
    ) -> Response
    where
        Serving: Future<Output = ()> + Send + 'static,
    {
        let Self { response, upgrade, max_message } = self;
        // The wire has the limit on a message's size.
        let config =
            WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES).max_frame_size(None).max_message_size(None);
        tokio::spawn(async move {
            let Ok(io) = upgrade.await else { return };
            let socket =
                WebSocket::from_raw_socket(Wire::new(io, share, max_message), Role::Server, Some(config)).await;
            serve(socket).await;
        });
        response.map(|()| Body::empty())
    }
}

/// What follows `prefix` in one of the offered subprotocols, which is the only header that a browser can set.
pub(super) fn offered<'a>(headers: &'a HeaderMap, prefix: &str) -> Option<&'a str> {
    listed(headers, header::SEC_WEBSOCKET_PROTOCOL).find_map(|protocol| protocol.strip_prefix(prefix))
}

fn listed(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}
