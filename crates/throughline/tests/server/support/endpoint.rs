//! An HTTP endpoint whose responses a test writes one by one.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::{
    Router,
    http::{HeaderMap, Uri},
    response::{IntoResponse, Response},
};
use tokio::{
    net::TcpListener,
    sync::{Mutex, mpsc, oneshot},
};

use super::*;

pub(crate) struct Endpoint {
    pub(crate) url: String,
    arrivals: Mutex<mpsc::UnboundedReceiver<Hit>>,
    hits: Arc<AtomicUsize>,
}

pub(crate) struct Hit {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
    pub(crate) body: Value,
    response: oneshot::Sender<Response>,
}

/// Serves `routes` on loopback, and gives the URL.
pub(crate) async fn host(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(serve(listener, routes, std::future::pending()));
    url
}

/// A URL on loopback at which nothing listens, for as long as the socket is kept.
pub(crate) fn dead_end() -> (String, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), socket)
}

impl Endpoint {
    pub(crate) async fn start() -> Self {
        let ((arrived, arrivals), hits) = (mpsc::unbounded_channel(), Arc::new(AtomicUsize::new(0)));
        let count = hits.clone();
        let answer = async move |uri: Uri, headers, text: String| {
            let (response, written) = oneshot::channel();
            let (path, body) = (uri.path().into(), serde_json::from_str(&text).unwrap_or_default());
            count.fetch_add(1, SeqCst);
            _ = arrived.send(Hit { path, headers, text, body, response });
            written.await.unwrap_or_default()
        };
        Self { url: host(Router::new().fallback(answer)).await, arrivals: arrivals.into(), hits }
    }

    pub(crate) async fn next(&self) -> Hit {
        soon(async { self.arrivals.lock().await.recv().await.unwrap() }).await
    }

    /// The next `N` requests, which may come in any order, sorted by path and arguments.
    pub(crate) async fn several<const N: usize>(&self) -> [Hit; N] {
        let mut hits = Vec::new();
        while hits.len() < N {
            hits.push(self.next().await);
        }
        hits.sort_by_key(|hit| (hit.path.clone(), hit.body["arguments"].to_string()));
        hits.try_into().ok().unwrap()
    }

    pub(crate) fn hit_count(&self) -> usize {
        self.hits.load(SeqCst)
    }
}

impl Hit {
    pub(crate) fn respond(self, response: impl IntoResponse) {
        _ = self.response.send(response.into_response());
    }

    /// Resolves once the caller has hung up.
    pub(crate) async fn abandoned(&mut self) {
        soon(self.response.closed()).await;
    }
}
