//! The HTTP server that a host takes for its model. It reads no header, and keeps no request.

use std::net::TcpListener;

use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::Value;
use skillhold_model::{OrLog, Result};
use tokio::sync::{mpsc, oneshot};

use crate::wire::{Turn, Wire};

const MOST_BODY: usize = 256 << 20;

/// Handlers cannot borrow the model, so they send it each request, with where its answer goes.
type Inbox = mpsc::UnboundedSender<(Value, oneshot::Sender<Turn>)>;

/// Answers each model request with what `model` says, for as long as `host` runs.
pub(crate) fn record<T>(
    listener: &TcpListener,
    wire: Wire,
    mut model: impl FnMut(&Value) -> Turn + Send,
    host: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener.try_clone()?) })?;
    let (inbox, mut requests): (Inbox, _) = mpsc::unbounded_channel();
    runtime.spawn(axum::serve(listener, respond.with_state((wire, inbox)).into_make_service()).into_future());
    let answering = async move {
        while let Some((request, reply)) = requests.recv().await {
            // A connection that breaks is the host's to report.
            reply.send(model(&request)).ok();
        }
    };
    let (running, ended) = oneshot::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            runtime.block_on(async {
                tokio::select! { () = answering => {}, _ = ended => {} }
            })
        });
        let _running = running;
        host()
    })
}

async fn respond(State((wire, inbox)): State<(Wire, Inbox)>, request: Request) -> impl IntoResponse {
    let turn = async {
        let is_served = wire.serves(request.uri().path());
        let body = axum::body::to_bytes(request.into_body(), MOST_BODY).await.or_log().filter(|_| is_served)?;
        let (reply, turn) = oneshot::channel();
        inbox.send((serde_json::from_slice(&body).ok()?, reply)).ok()?;
        turn.await.ok()
    };
    let events = turn.await.map(|turn| wire.stream(&turn)).ok_or(StatusCode::NOT_FOUND);
    ([("content-type", "text/event-stream"), ("connection", "close")], events)
}

#[cfg(test)]
mod tests {
    use std::io::{self, Write};
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn a_body_is_read_by_its_length_or_in_chunks() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        for rest in
            ["Content-Length: 5\r\n\r\n[1,2]", "Transfer-Encoding: chunked\r\n\r\n3\r\n[1,\r\n2\r\n2]\r\n0\r\n\r\n"]
        {
            let mut bodies = Vec::new();
            let model = |request: &Value| {
                bodies.push(request.to_string());
                Turn::new()
            };
            let host = || {
                let mut stream = TcpStream::connect(listener.local_addr()?)?;
                stream.write_all(format!("POST /v1/messages?beta HTTP/1.1\r\n{rest}next").as_bytes())?;
                Ok(io::read_to_string(stream)?)
            };
            assert!(record(&listener, Wire::Messages, model, host).unwrap().starts_with("HTTP/1.1 200"));
            assert_eq!(bodies, ["[1,2]"]);
        }
    }
}
