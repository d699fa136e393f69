//! Accepts connections until it is told to stop, and then lets each finish its request.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use skillhold_model::Result;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use super::{Server, routes};

/// A connection that sends no whole head for this long is closed. Balancers keep an idle one for a minute.
const IDLE: Duration = Duration::from_secs(75);
const MOST_HEAD_BYTES: usize = 64 << 10;
/// Orchestrators kill a process half a minute after they have asked it to stop, and the last write may take a third.
const LAST_ANSWERS: Duration = Duration::from_secs(15);
/// Accepting fails while no file descriptor is free.
const BREATHER: Duration = Duration::from_millis(50);

pub(super) async fn accept(listener: std::net::TcpListener, server: Arc<Server>, ready: impl FnOnce()) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let (listener, open) = (TcpListener::from_std(listener)?, GracefulShutdown::new());
    let (mut http, service) = (http1::Builder::new(), TowerToHyperService::new(routes::all(&server)));
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(MOST_HEAD_BYTES);
    ready();
    loop {
        let accepted = tokio::select! { accepted = listener.accept() => accepted, () = stop() => break };
        match accepted {
            Ok((stream, _)) => {
                stream.set_nodelay(true).ok();
                tokio::spawn(open.watch(http.serve_connection(TokioIo::new(stream), service.clone())));
            }
            Err(_) => sleep(BREATHER).await,
        }
    }
    drop(listener);
    tokio::select! { () = open.shutdown() => {}, () = sleep(LAST_ANSWERS) => {}, () = stop() => {} }
    Ok(())
}
