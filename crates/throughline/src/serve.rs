//! Accepting connections, with the socket settings and timeouts that long-lived streams need.

use std::{pin::pin, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    select,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// How long a connection may take to send a request's headers, and so to stay idle between requests. It is
/// longer than the 60 s for which load balancers keep one, so that they are the ones to close it.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// Room for large cookies beside a large token. Anyone can make a connection hold this much.
const MAX_HEADER_BYTES: usize = 64 << 10;
/// How long responses that are on their way get at the end.
const LAST_RESPONSES: Duration = Duration::from_secs(1);

/// Serves `routes` until `shutdown` has finished, and so all through a [`Runtime::shutdown`](crate::Runtime::shutdown)
/// that it awaits.
pub async fn serve(mut listener: TcpListener, routes: Router, shutdown: impl Future<Output = ()>) {
    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    let accepting = async {
        loop {
            // axum's `accept` waits out errors such as running out of descriptors.
            let (socket, _) = Listener::accept(&mut listener).await;
            connections.spawn(serve_connection(socket, routes.clone(), closing.child_token()));
        }
    };
    select! {
        () = accepting => {}
        () = shutdown => {}
    }
    closing.cancel();
    connections.close();
    _ = timeout(LAST_RESPONSES, connections.wait()).await;
}

async fn serve_connection(socket: TcpStream, routes: Router, closing: CancellationToken) {
    // Otherwise a token waits for the one before it to be acknowledged.
    _ = socket.set_nodelay(true);
    // A peer that has vanished or stopped reading would otherwise keep its place among its user's connections.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(Duration::from_secs(120)));

    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_header_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes))
            .with_upgrades()
    );
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
