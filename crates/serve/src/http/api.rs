//! The JSON API and KGCS's route. `openapi.json` describes them, and they are a promise.

use std::num::NonZeroUsize;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use skillhold_app::evolution::{self, HypothesisId, Outcome};
use skillhold_app::graph::Query;
use skillhold_app::{App, Decide, Feedback, Find};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Code, Digest, Error, Result, limits};

use super::Server;
use super::door::{Caller, Reviewer};
use super::reply::{self, Asked, Named, PATIENCE, Reply, Sent, enveloped, ok, status_of, with_status};
use super::routes::Shared;
use crate::staff::USUAL_MATCHES;

const USUAL_PAGE: usize = 100;
const MOST_A_PAGE: usize = 1000;
/// KGCS's own limit.
const MOST_ROWS: usize = 10_000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    pub request: String,
    limit: Option<NonZeroUsize>,
    #[serde(default)]
    explain: bool,
    #[serde(default)]
    pub lexical: bool,
}

pub(super) async fn find(caller: Caller, State(server): Shared, Sent(search): Sent<Search>) -> Response {
    let Search { request, limit, explain, lexical } = search;
    let find = Find { limit: limit.map_or(USUAL_MATCHES, NonZeroUsize::get), explain, lexical };
    enveloped(&server.staff.find(caller.actor, request, find).await)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    #[serde(default)]
    after: String,
    limit: Option<NonZeroUsize>,
}

pub(super) async fn skills(_: Caller, State(server): Shared, Asked(Paging { after, limit }): Asked<Paging>) -> Reply {
    let size = limit.map_or(USUAL_PAGE, NonZeroUsize::get).min(MOST_A_PAGE);
    let (cards, next) = server.staff.clerks.ask(move |router| router.offers(&after, size)).await??;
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
    Named(name): Named,
    Asked(load): Asked<Load>,
) -> Response {
    enveloped(&server.staff.load(caller.actor, name, load.file, load.correlation_id).await)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Report {
    correlation_id: Uuid,
    outcome: Outcome,
    name: Option<String>,
    note: Option<String>,
}

pub(super) async fn report(caller: Caller, State(server): Shared, Sent(report): Sent<Report>) -> Response {
    let Report { correlation_id, outcome, name, note } = report;
    let feedback = Feedback { outcome, correlation_id: Some(correlation_id), request: None, skill: name, note };
    enveloped(&server.staff.report(caller.actor, feedback).await)
}

/// As in KGCS, only a request that is wrong gets another status than 200.
pub(super) async fn query(_: Caller, State(server): Shared, request: Request) -> Reply {
    let document = reply::bytes(request.into_body()).await?;
    let query = Query::usual(MOST_ROWS);
    let answer = tokio::time::timeout(PATIENCE, server.office.look(move |app| Ok(app.respond(&document, &query))));
    let envelope = answer.await.map_err(|_| Error::new(Code::Timeout, "the query has taken too long"))??;
    let refusal = envelope.data().err().filter(|error| matches!(error.code, Code::Usage | Code::LimitExceeded));
    Ok(with_status(refusal.map_or(StatusCode::OK, status_of), &envelope))
}

impl Server {
    /// A look at the loop. It takes no desk only to wait for a database that is down.
    async fn review<T: Send + 'static>(&self, work: impl FnOnce(&App<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        self.staff.require_database()?;
        self.office.look(work).await
    }
}

pub(super) async fn overview(_: Reviewer, State(server): Shared) -> Reply {
    Ok(ok(&server.review(|app| app.router()?.overview()).await?))
}

pub(super) async fn pressures(_: Reviewer, State(server): Shared) -> Reply {
    Ok(ok(&json!({ "pressures": server.review(|app| app.router()?.pressures()).await? })))
}

pub(super) async fn record(_: Reviewer, State(server): Shared, Named(id): Named) -> Reply {
    Ok(ok(&server.review(move |app| app.router()?.record(&id)).await?))
}

pub(super) async fn step(Reviewer(caller): Reviewer, State(server): Shared) -> Response {
    server.change(caller, Vec::new(), |app| app.router()?.step(true, false)).await
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Verdict {
    hypothesis: HypothesisId,
    ruling: Ruling,
    reason: Option<String>,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    approve: Vec<Digest>,
}

/// Those that a person can make. A rollback is the guardrails'.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ruling {
    Start,
    Promote,
    Reject,
    Undo,
}

pub(super) async fn decide(Reviewer(caller): Reviewer, State(server): Shared, Sent(verdict): Sent<Verdict>) -> Reply {
    let Verdict { hypothesis, ruling, reason, force, approve } = verdict;
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    limits::REQUEST_BYTES.check(reason.as_ref().map_or(0, String::len), "the reason")?;
    if force && reason.is_none() {
        return Err(Error::new(Code::Usage, "`force` needs a `reason`").into());
    }
    let ruling = match ruling {
        Ruling::Start => evolution::Ruling::Start,
        Ruling::Promote => evolution::Ruling::Promote,
        Ruling::Reject => evolution::Ruling::Reject,
        Ruling::Undo => evolution::Ruling::Undo,
    };
    let decide = Decide { hypothesis: Some(hypothesis), ruling, reason, force, agent: None };
    Ok(server.change(caller, approve, move |app| app.router()?.decide(&decide)).await)
}
