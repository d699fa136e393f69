//! The JSON API and KGCS's route. `openapi.json` describes them, and they are a promise.

use std::num::NonZeroUsize;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use skillhold_app::auditor;
use skillhold_app::context::Context;
use skillhold_app::learner::{self, DecideOptions, Feedback};
use skillhold_app::router::FindOptions;
use skillhold_evolve::{HypothesisId, Outcome};
use skillhold_graph::GraphQuery;
use skillhold_model::envelope::Uuid;
use skillhold_model::{Code, Digest, Result, err, limits};

use super::auth::{Caller, Reviewer};
use super::reply::{ApiResult, JsonBody, PathPart, QueryString, TIMEOUT, enveloped, ok, status_of, with_status};
use super::{Server, Shared};
use crate::services::USUAL_MATCHES;

const USUAL_PAGE: usize = 100;
const MOST_A_PAGE: usize = 1000;
/// KGCS's own limit.
const MOST_ROWS: usize = 10_000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FindBody {
    pub request: String,
    limit: Option<NonZeroUsize>,
    #[serde(default)]
    explain: bool,
    #[serde(default)]
    pub lexical: bool,
}

pub(super) async fn find(caller: Caller, State(server): Shared, JsonBody(search): JsonBody<FindBody>) -> Response {
    let FindBody { request, limit, explain, lexical } = search;
    let find = FindOptions { limit: limit.map_or(USUAL_MATCHES, NonZeroUsize::get), explain, lexical };
    enveloped(&server.services.find(caller.actor, request, find).await)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    #[serde(default)]
    after: String,
    limit: Option<NonZeroUsize>,
}

pub(super) async fn skills(
    _: Caller,
    State(server): Shared,
    QueryString(Paging { after, limit }): QueryString<Paging>,
) -> ApiResult {
    let size = limit.map_or(USUAL_PAGE, NonZeroUsize::get).min(MOST_A_PAGE);
    let (cards, next) = server.services.loaders.ask(move |router| router.offers(&after, size)).await??;
    let skills = cards.iter().map(|card| {
        let entry = &card.entry;
        json!({ "name": entry.name, "description": card.description, "digest": entry.digest, "source": entry.source })
    });
    Ok(ok(&json!({ "skills": Vec::from_iter(skills), "next": next })))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Load {
    file: Option<String>,
    correlation_id: Option<Uuid>,
}

pub(super) async fn load(
    caller: Caller,
    State(server): Shared,
    PathPart(name): PathPart,
    QueryString(load): QueryString<Load>,
) -> Response {
    enveloped(&server.services.load(caller.actor, name, load.file, load.correlation_id).await)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OutcomeBody {
    correlation_id: Uuid,
    outcome: Outcome,
    name: Option<String>,
    note: Option<String>,
}

pub(super) async fn report(caller: Caller, State(server): Shared, JsonBody(report): JsonBody<OutcomeBody>) -> Response {
    let OutcomeBody { correlation_id, outcome, name, note } = report;
    let feedback = Feedback { outcome, correlation_id: Some(correlation_id), request: None, skill: name, note };
    enveloped(&server.services.report(caller.actor, feedback).await)
}

/// As in KGCS, only a request that is wrong gets another status than 200.
pub(super) async fn query(_: Caller, State(server): Shared, mut request: Request) -> ApiResult {
    let document = super::body::read(&mut request).await?;
    let query = GraphQuery::usual(MOST_ROWS);
    let answer = tokio::time::timeout(
        TIMEOUT,
        server.blocking_pool.look(move |cx| Ok(auditor::answer_kgcs(cx, &document, &query))),
    );
    let envelope = answer.await.map_err(|_| err!(Timeout, "the query has taken too long"))??;
    let refusal = envelope.data().err().filter(|error| matches!(error.code, Code::Usage | Code::LimitExceeded));
    Ok(with_status(refusal.map_or(StatusCode::OK, status_of), &envelope))
}

impl Server {
    /// A look at the loop. It takes no worker only to wait for a database that is down.
    async fn review<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Context<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.services.require_database()?;
        self.blocking_pool.look(work).await
    }
}

pub(super) async fn overview(_: Reviewer, State(server): Shared) -> ApiResult {
    Ok(ok(&server.review(learner::overview).await?))
}

pub(super) async fn pressures(_: Reviewer, State(server): Shared) -> ApiResult {
    Ok(ok(&json!({ "pressures": server.review(learner::pressures).await? })))
}

pub(super) async fn record(_: Reviewer, State(server): Shared, PathPart(id): PathPart) -> ApiResult {
    Ok(ok(&server.review(move |cx| learner::show(cx, &id)).await?))
}

pub(super) async fn step(Reviewer(caller): Reviewer, State(server): Shared) -> Response {
    server.change(caller, Vec::new(), |cx| learner::step(cx, true)).await
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DecisionBody {
    hypothesis: HypothesisId,
    ruling: ReviewerRuling,
    reason: Option<String>,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    approve: Vec<Digest>,
}

/// Those that a person can make. A rollback is the guardrails'.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ReviewerRuling {
    Start,
    Promote,
    Reject,
    Undo,
}

pub(super) async fn decide(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(verdict): JsonBody<DecisionBody>,
) -> ApiResult {
    let DecisionBody { hypothesis, ruling, reason, force, approve } = verdict;
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    limits::REQUEST_BYTES.check(reason.as_ref().map_or(0, String::len), "the reason")?;
    if force && reason.is_none() {
        return Err(err!(Usage, "`force` needs a `reason`").into());
    }
    let ruling = match ruling {
        ReviewerRuling::Start => skillhold_evolve::Ruling::Start,
        ReviewerRuling::Promote => skillhold_evolve::Ruling::Promote,
        ReviewerRuling::Reject => skillhold_evolve::Ruling::Reject,
        ReviewerRuling::Undo => skillhold_evolve::Ruling::Undo,
    };
    let decide = DecideOptions { hypothesis: Some(hypothesis), ruling, reason, force, agent: None };
    Ok(server.change(caller, approve, move |cx| learner::decide(cx, &decide)).await)
}
