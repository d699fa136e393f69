//! What comes in as a body or a query, and what goes out as JSON.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillhold_model::envelope::Envelope;
use skillhold_model::text::clipped;
use skillhold_model::{Code, Error, ErrorClass, Result, err, json};

/// For a body to arrive, and for a query of the graph.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, derive_more::From)]
pub(super) struct Refusal(pub Error);

pub(super) type ApiResult = Result<Response, Refusal>;

pub(super) fn status_of(error: &Error) -> StatusCode {
    match (error.code, error.class()) {
        (Code::NotFound, _) => StatusCode::NOT_FOUND,
        (Code::LimitExceeded, _) => StatusCode::PAYLOAD_TOO_LARGE,
        (Code::NoToken, _) => StatusCode::UNAUTHORIZED,
        (Code::RateLimited, _) => StatusCode::TOO_MANY_REQUESTS,
        (Code::Database | Code::Ledger, _) => StatusCode::SERVICE_UNAVAILABLE,
        (Code::Timeout, _) => StatusCode::GATEWAY_TIMEOUT,
        (_, ErrorClass::BadInput) => StatusCode::BAD_REQUEST,
        (_, ErrorClass::Finding | ErrorClass::NotAuthorized) => StatusCode::CONFLICT,
        (_, ErrorClass::Blocked) => StatusCode::FORBIDDEN,
        (_, ErrorClass::Failed) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = with_status(status_of(&self.0), &serde_json::json!({ "error": self.0 }));
        if self.0.code == Code::NoToken {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For a route that has another shape for errors.
        response.extensions_mut().insert(self.0);
        response
    }
}

pub(super) fn with_status(status: StatusCode, document: &impl Serialize) -> Response {
    match serde_json::to_vec(document) {
        Ok(body) => (status, [(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response(),
        Err(cause) => Refusal(err!(Io, "the answer cannot be written: {cause}")).into_response(),
    }
}

pub(super) fn ok(document: &impl Serialize) -> Response {
    with_status(StatusCode::OK, document)
}

/// Finding nothing is no error.
pub(super) fn enveloped<T: Serialize>(envelope: &Envelope<T>) -> Response {
    with_status(envelope.data().err().map_or(StatusCode::OK, status_of), envelope)
}

/// A body of JSON, whatever its Content-Type says.
#[derive(Debug)]
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, Refusal> {
        let body = super::body::read(&mut request).await?;
        let placed = |error: Error| error.in_file("the body").or_hint("/openapi.json has the shape");
        Ok(Self(json::parse(&body, Code::Usage).map_err(placed)?))
    }
}

/// The query string.
#[derive(Debug)]
pub(super) struct QueryString<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for QueryString<T> {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let Query(query) =
            Query::try_from_uri(&request.uri).map_err(|cause| Error::new(Code::Usage, cause.body_text()))?;
        Ok(Self(query))
    }
}

/// The part of the path that a route leaves open.
#[derive(Debug)]
pub(super) struct PathPart(pub String);

impl<S: Send + Sync> FromRequestParts<S> for PathPart {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let name = Path::from_request_parts(request, state).await;
        Ok(Self(name.map_err(|cause| Error::new(Code::Usage, cause.body_text()))?.0))
    }
}

pub(super) const ROUTES: &str = "MCP is at /mcp, and /openapi.json lists the other routes";

pub(super) fn no_route(path: &str) -> Error {
    err!(NotFound, "there is nothing at `{}`", clipped(path, 100)).hint(ROUTES)
}
