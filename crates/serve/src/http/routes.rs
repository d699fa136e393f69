//! Every route, and what is done to every request and answer. A handler's arguments say who may call it.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get, post};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use skillhold_model::err;

use super::auth::Caller;
use super::body::{self, PendingBody};
use super::reply::{ApiResult, PathPart, ROUTES, Refusal, no_route, ok, with_status};
use super::{Server, Shared, actions, api, assets, discovery, overview, registry, views};
use crate::mcp::Handler;

const CORRELATION: &str = "x-correlation-id";

pub(super) fn all(server: &Arc<Server>) -> Router {
    let everywhere = Router::new()
        .route("/health", get(async || ok(&json!({ "status": "ok" }))))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .route("/query", post(api::query))
        .route("/api/v1/find", post(api::find))
        .route("/api/v1/skills", get(api::skills))
        .route("/api/v1/skills/{name}", get(api::load))
        .route("/api/v1/outcomes", post(api::report))
        .route("/api/v1/evolution", get(api::overview))
        .route("/api/v1/evolution/pressures", get(api::pressures))
        .route("/api/v1/evolution/records/{id}", get(api::record))
        .route("/api/v1/evolution/step", post(api::step))
        .route("/api/v1/evolution/decisions", post(api::decide))
        .route("/", get(async || assets::file("index.html")))
        .route("/assets/{name}", get(async |PathPart(name): PathPart| assets::file(&name)))
        .route("/view/session", get(views::session))
        .route("/view/stamps", get(overview::stamps))
        .route("/view/attention", get(overview::attention))
        .route("/view/findings", get(overview::findings))
        .route("/view/skills", get(overview::skills))
        .route("/view/skills/{name}", get(views::skill_detail))
        .route("/view/skills/{name}/file", get(views::file))
        .route("/view/try", post(views::preview))
        .route("/view/teachings", post(actions::teach))
        .route("/view/permissions", get(views::permissions))
        .route("/view/log", get(views::log));
    // A team's server starts no program, and so has nothing to grant. Nor does it change what is installed.
    let owners = Router::new()
        .route("/open/{ticket}", get(open))
        .route("/view/updates", get(overview::updates))
        .route("/view/updates/{name}", get(overview::diff::<true>))
        .route("/view/edits/{name}", get(overview::diff::<false>))
        .route("/view/idle", get(overview::idle))
        .route("/view/measure", post(views::measure))
        .route("/view/actions", post(actions::act))
        .route("/view/destinations", get(discovery::destinations))
        .route("/view/discover", post(discovery::search))
        .route("/view/discover/preview", post(discovery::preview))
        .route("/view/discover/offers", post(discovery::offers))
        .route("/view/grants", post(views::grant))
        .route("/view/revocations", post(views::revoke));
    let teams = Router::new()
        .route("/mcp", mcp(server))
        .route("/search", post(registry::search).layer(middleware::map_response(registry::as_ard_error)))
        .route("/.well-known/ai-catalog.json", get(registry::catalogue))
        .route("/api/v1/archives/{file}", get(registry::archive));
    everywhere
        .merge(if server.auth.is_owners() { owners } else { teams })
        .fallback(async |uri: Uri| Refusal(no_route(uri.path())))
        .method_not_allowed_fallback(async |method: Method| {
            let error = err!(Usage, "this route does not take {method}").hint(ROUTES);
            with_status(StatusCode::METHOD_NOT_ALLOWED, &json!({ "error": error }))
        })
        .layer(middleware::from_fn_with_state(Arc::clone(server), around))
        .with_state(Arc::clone(server))
}

async fn around(State(server): Shared, mut request: Request, next: Next) -> Response {
    let start = Instant::now();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let method = request.method().clone();
    let correlation = request.headers().get(CORRELATION).cloned();
    let body = PendingBody::detach(&mut request);
    let mut response = match server.auth.check_site(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => Refusal(error).into_response(),
    };
    body.finish(&mut response).await;
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    correlation.map(|id| headers.insert(CORRELATION, id));
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    // The route is its pattern: a path or a query may hold a ticket or the text of a request.
    tracing::info!(%method, route, status = response.status().as_u16(), ms = start.elapsed().as_millis() as u64, "request");
    server.services.metrics.request(route, response.status().as_str(), start.elapsed());
    response
}

/// With no sessions, so that any replica can take any request. [`Auth`] has checked Host and Origin.
fn mcp(server: &Server) -> axum::routing::MethodRouter<Arc<Server>> {
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let services = Arc::clone(&server.services);
    let config = config.disable_allowed_hosts().disable_allowed_origins();
    let handler = move || Ok(Handler::over_http(Arc::clone(&services)));
    let service = Arc::new(StreamableHttpService::new(handler, Arc::new(NeverSessionManager::default()), config));
    any(move |caller: Caller, mut request: Request| async move {
        request.extensions_mut().insert(caller.actor);
        *request.body_mut() = Body::from(body::read(&mut request).await?);
        Ok::<_, Refusal>(service.handle(request).await)
    })
}

/// A replica whose database is down stays ready: it still finds, and no other would do better.
async fn ready(State(server): Shared) -> ApiResult {
    let is_down = server.services.require_database().is_err();
    Ok(match server.services.finders.ask(|router| router.refresh().map(|()| router.skills())).await.flatten() {
        Ok(0) => with_status(StatusCode::SERVICE_UNAVAILABLE, &json!({ "status": "empty" })),
        Ok(_) => ok(&json!({ "status": if is_down { "degraded" } else { "ready" } })),
        // Anyone may ask this, so the cause is left to a search.
        Err(_) => with_status(StatusCode::SERVICE_UNAVAILABLE, &json!({ "status": "broken" })),
    })
}

async fn metrics(_: Caller, State(server): Shared) -> ApiResult {
    let services = &server.services;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let writer_status = services.recorder.as_ref().map(|recorder| recorder.writer.writer_status()).unwrap_or_default();
    Ok((
        [(CONTENT_TYPE, kind)],
        services.metrics.text(services.finders.ask(|router| router.skills()).await?, &writer_status),
    )
        .into_response())
}

async fn open(State(server): Shared, PathPart(ticket): PathPart) -> ApiResult {
    let spent = || err!(NoToken, "this link works only once").hint("open the one that `skillhold ui` has printed");
    Ok(Redirect::to(&format!("/#token={}", server.auth.redeem(&ticket).ok_or_else(spent)?)).into_response())
}
