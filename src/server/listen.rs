//! Accepts connections until told to stop, then lets open answers finish.

use std::{
    net::SocketAddr,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use anyhow::Context;
use axum::Router;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use tokio::net::{TcpListener, TcpSocket};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::config::Limits;

/// What a connection may hold of a request's head, and of a response that its client has yet to read.
const BUFFER_BYTES: usize = 64 << 10;
/// Connections that may wait to be accepted. The system's own limit applies too.
const BACKLOG: u32 = 4096;
/// Accepting fails when the process is out of file descriptors, and would fail again at once.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(100);

/// The router that the next request goes to.
#[derive(Clone)]
pub(crate) struct Routes(Arc<RwLock<Router>>);

impl Routes {
    pub(super) fn replace(&self, router: Router) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = router;
    }

    fn current(&self) -> Router {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl From<Router> for Routes {
    fn from(router: Router) -> Self {
        Self(Arc::new(router.into()))
    }
}

pub(crate) fn bind(address: SocketAddr) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // Only on Unix, since elsewhere the option would let a second process take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let listener =
        listen().with_context(|| format!("cannot listen on {address}; choose another address with --listen"))?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

pub(crate) async fn serve(listener: TcpListener, routes: Routes, limits: Limits, stop: CancellationToken) {
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    let time_limit = limits.client_timeout_ms.duration();
    http.timer(TokioTimer::new()).header_read_timeout(time_limit).max_buf_size(BUFFER_BYTES).writev(false);
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
                let _ = socket.set_nodelay(true);
                // A client that has stopped reading is hung up on.
                // Until then its stream waits, and buffers nothing more.
                let mut socket = TimeoutWriter::new(socket);
                socket.set_timeout(Some(time_limit));
                let socket = TokioIo::new(Box::pin(socket));
                let routes = routes.clone();
                let connection =
                    http.serve_connection(socket, service_fn(move |request| routes.current().oneshot(request)));
                tokio::spawn(connections.watch(connection));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_BACK_OFF).await;
            }
        }
    }
    drop(listener);
    if tokio::time::timeout(limits.drain_ms.duration(), connections.shutdown()).await.is_err() {
        tracing::warn!("stopping with answers still open");
    }
}
