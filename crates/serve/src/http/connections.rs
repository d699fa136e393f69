//! Accepts connections until it is told to stop, and then lets each finish its request.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use skillhold_model::{OrLog, Result};
use skillhold_os::process::Shutdown;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use super::capacity::{Capacity, Slot};
use super::{Server, routes};

/// A connection that sends no whole head for this long is closed. Balancers keep an idle one for a minute.
const IDLE: Duration = Duration::from_secs(75);
const MOST_HEAD_BYTES: usize = 64 << 10;
/// Orchestrators kill a process half a minute after they have asked it to stop, and the last write may take a third.
const LAST_ANSWERS: Duration = Duration::from_secs(15);
/// Accepting fails while no file descriptor is free.
const BREATHER: Duration = Duration::from_millis(50);

pub(super) async fn accept(listener: std::net::TcpListener, server: Arc<Server>, ready: impl FnOnce()) -> Result<()> {
    let mut shutdown = Shutdown::listen()?;
    let listener = TcpListener::from_std(listener)?;
    let open = GracefulShutdown::new();
    let routes = routes::all(&server);
    let capacity = Capacity::claim()?;
    ready();
    loop {
        let accepted = tokio::select! { accepted = listener.accept() => accepted, () = shutdown.requested() => break };
        let Ok((stream, _)) = accepted else {
            sleep(BREATHER).await;
            continue;
        };
        let slot = tokio::select! { slot = capacity.admit() => slot?, () = shutdown.requested() => break };
        tokio::spawn(serve(stream, Arc::new(slot), routes.clone(), open.watcher()));
    }
    drop(listener);
    tokio::select! { () = open.shutdown() => {}, () = sleep(LAST_ANSWERS) => {}, () = shutdown.requested() => {} }
    Ok(())
}

/// Answers the requests of one connection, until it closes or is evicted between two of them.
async fn serve(stream: TcpStream, slot: Arc<Slot>, routes: Router, shutdown: Watcher) {
    stream.set_nodelay(true).or_log();
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|request| {
        slot.mark_busy();
        let answer = routes.call(request);
        let slot = Arc::clone(&slot);
        async move {
            let response = answer.await;
            slot.mark_idle();
            response
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(MOST_HEAD_BYTES);
    let connection = shutdown.watch(http.serve_connection(TokioIo::new(stream), service));
    // A connection that breaks is its client's to report.
    tokio::select! { _ = connection => {}, () = slot.evicted() => {} }
}
