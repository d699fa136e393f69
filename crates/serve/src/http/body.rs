//! A request's body, which is read only once its sender has been let in.
//!
//! HTTP/1.1 cannot carry another request behind one that was not read to its end. So what a handler leaves is read and
//! dropped, or else the answer says that the connection closes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::response::Response;
use skillhold_model::limits::BODY_BYTES;
use skillhold_model::{Result, err};

use super::reply::TIMEOUT;

/// How long a refusal waits for the body. Anyone can send such a request, and it holds a connection meanwhile.
const DISCARD_TIMEOUT: Duration = Duration::from_millis(500);

/// What is left of a body. `None` while it is being read, and after that has failed.
#[derive(Clone)]
pub(super) struct PendingBody(Arc<Mutex<Option<Body>>>);

impl PendingBody {
    /// Moves the body of `request` to its extensions, where [`read`] finds it.
    pub(super) fn detach(request: &mut Request) -> Self {
        let pending = Self(Arc::new(Mutex::new(Some(std::mem::take(request.body_mut())))));
        request.extensions_mut().insert(pending.clone());
        pending
    }

    /// Makes the connection ready for its next request, or says in `response` that there can be none.
    pub(super) async fn finish(self, response: &mut Response) {
        if self.read(DISCARD_TIMEOUT).await.is_err() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
    }

    fn rest(&self) -> MutexGuard<'_, Option<Body>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read(&self, timeout: Duration) -> Result<Bytes> {
        let body = self.rest().take().ok_or_else(|| err!(Io, "the body could not be read"))?;
        BODY_BYTES.check(body.size_hint().lower(), "the body")?;
        let read = tokio::time::timeout(timeout, axum::body::to_bytes(body, BODY_BYTES.max as usize)).await;
        let read = read.map_err(|_| err!(Timeout, "the body has not arrived in time"))?;
        // Any other failure is of the connection, and then nobody is left to be told.
        let bytes = read.map_err(|_| BODY_BYTES.refusal("the body"))?;
        *self.rest() = Some(Body::empty());
        Ok(bytes)
    }
}

pub(super) async fn read(request: &mut Request) -> Result<Bytes> {
    let pending = request.extensions_mut().remove::<PendingBody>();
    pending.ok_or_else(|| err!(Internal, "the body has been read already"))?.read(TIMEOUT).await
}
