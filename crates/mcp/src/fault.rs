//! What went wrong, in words that hold no address, header or message.

use std::{error::Error, iter::successors};

use rmcp::{
    ServiceError,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

type HttpError = StreamableHttpError<reqwest::Error>;

/// What is wrong with a server or its settings. It never quotes a URL or a header's value, which could be secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct McpError(pub(crate) String);

impl McpError {
    pub(crate) fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }

    pub(crate) fn of_handshake(error: &ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(error),
            ClientInitializeError::JsonRpcError(error) => Self(format!("it answered with the error {}", error.code.0)),
            ClientInitializeError::NoCompatibleProtocolVersion { .. } => Self::new("no protocol version suits both"),
            ClientInitializeError::ConnectionClosed(_) => Self::new("it hung up during the handshake"),
            _ => Self::new("its answer to the handshake is not MCP"),
        }
    }

    pub(crate) fn of_request(error: &ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => Self::of_transport(error),
            ServiceError::McpError(error) => Self(format!("it answered with the error {}", error.code.0)),
            ServiceError::ResponseTooLarge { max_line_length } => Self::too_large(*max_line_length),
            ServiceError::TransportClosed => Self::new("the connection broke"),
            _ => Self::new("its answer is not one that was asked for"),
        }
    }

    fn of_transport(error: &DynamicTransportError) -> Self {
        match error.error.downcast_ref::<HttpError>() {
            Some(error) if let Some(status) = status_of(error) => Self(format!("it answered with HTTP {status}")),
            Some(HttpError::ResponseBodyTooLarge { max_size }) => Self::too_large(*max_size),
            // The outermost error has the URL.
            Some(HttpError::Client(error)) => successors(error.source(), |&cause| cause.source())
                .last()
                .map_or_else(|| Self::new("the request failed"), Self::new),
            Some(_) => Self::new("its answer is not MCP"),
            None => Self::new("the connection broke"),
        }
    }

    fn too_large(limit: usize) -> Self {
        Self(format!("its answer is over the limit of {limit} bytes"))
    }
}

/// Whether the server may take the other kind of handshake. A gateway declines an old one with a bare 400.
pub(crate) fn was_declined(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::JsonRpcError(_) => true,
        ClientInitializeError::TransportError { error, .. } => {
            error.error.downcast_ref().and_then(status_of) == Some(400)
        }
        _ => false,
    }
}

/// Whether the request is known not to have been acted on.
pub(crate) fn was_turned_away(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(error) = error else { return false };
    error.error.downcast_ref::<HttpError>().is_some_and(|error| match error {
        HttpError::Client(error) => error.is_connect(),
        // A proxy can give 408 for a request that it has passed on.
        error => status_of(error).is_some_and(|status| (400..500).contains(&status) && status != 408),
    })
}

fn status_of(error: &HttpError) -> Option<u16> {
    match error {
        HttpError::AuthRequired(_) => Some(401),
        HttpError::InsufficientScope(_) => Some(403),
        HttpError::SessionExpired => Some(404),
        HttpError::HttpStatus(error) => Some(error.status),
        HttpError::UnexpectedServerResponse(text) => text.strip_prefix("HTTP ")?.get(..3)?.parse().ok(),
        _ => None,
    }
}
