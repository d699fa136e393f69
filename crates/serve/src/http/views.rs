//! The routes under `/view`. They are the dashboard's own, and change with it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;
use skillhold_app::evolution::Seat;
use skillhold_app::install::{Host, Hosts};
use skillhold_app::permit::log::Outcome;
use skillhold_app::{Answer, Board, BoardRow, DecisionFilter, Find};
use skillhold_model::{Code, Digest, Error, Result, SkillName};

use super::Server;
use super::api::Search;
use super::door::{Caller, Reviewer};
use super::reply::{Asked, Named, Reply, Sent, enveloped, ok};
use super::routes::Shared;

const ROWS: usize = 50;
const PREVIEWED_MATCHES: usize = 10;
/// A survey reads every skill. A team's catalog is locked, so its readers share one for this long.
const SHARED_SURVEY: SignedDuration = SignedDuration::from_secs(30);
const HOST_PATIENCE: Duration = Duration::from_secs(120);

pub(super) async fn session(caller: Caller, State(server): Shared) -> Response {
    ok(&json!({
        "mode": if server.door.is_owners() { "local" } else { "team" },
        "name": caller.actor.id,
        "role": caller.seat,
        "is_attended": caller.is_person,
        "project": server.project,
        "version": env!("CARGO_PKG_VERSION"),
    }))
}

/// A form sends a field that was left empty.
fn given<T>(text: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(parse).transpose()
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct BoardFilter {
    q: String,
    host: String,
    drifted: bool,
    page: usize,
    as_of: String,
}

impl Server {
    /// The survey of the time `as_of`, if that is still the latest.
    async fn survey(&self, as_of: &str) -> Result<Arc<Board>> {
        let mut latest = self.office.board.lock().await;
        let serves = |board: &&Arc<Board>| {
            let is_recent = Timestamp::now().duration_since(board.as_of) < SHARED_SURVEY;
            board.as_of.to_string() == as_of || (is_recent && !self.door.is_owners())
        };
        if let Some(board) = latest.as_ref().filter(serves) {
            return Ok(Arc::clone(board));
        }
        Ok(Arc::clone(latest.insert(self.office.look(|app| app.board()).await?.into())))
    }
}

pub(super) async fn board(_: Caller, State(server): Shared, Asked(filter): Asked<BoardFilter>) -> Reply {
    let (host, board) = (given(&filter.host, str::parse::<Host>)?, server.survey(&filter.as_of).await?);
    let passes = |skill: &&BoardRow| {
        host.is_none_or(|host| skill.hosts.contains_key(&host))
            && (!filter.drifted || skill.state.is_drift())
            && skill.has(&filter.q)
    };
    let matching = Vec::from_iter(board.skills.iter().filter(passes));
    let pages = matching.len().div_ceil(ROWS).max(1);
    let page = filter.page.clamp(1, pages);
    Ok(ok(&json!({
        "as_of": board.as_of,
        "all": board.skills.len(),
        "drifted": board.skills.iter().filter(|skill| skill.state.is_drift()).count(),
        "matching": matching.len(),
        "page": page,
        "pages": pages,
        "hosts": board.hosts,
        "skills": matching.chunks(ROWS).nth(page - 1).unwrap_or_default(),
    })))
}

pub(super) async fn measure(_: Reviewer, State(server): Shared) -> Reply {
    Ok(ok(&server.office.look(|app| app.doctor(&Hosts::new(), HOST_PATIENCE)).await?))
}

pub(super) async fn portrait(caller: Caller, State(server): Shared, Named(name): Named) -> Reply {
    Ok(ok(&server.office.look(move |app| app.portrait(&name, caller.seat == Seat::Reviewer)).await?))
}

#[derive(Debug, Deserialize)]
pub(super) struct File {
    path: String,
}

pub(super) async fn file(caller: Caller, State(server): Shared, Named(name): Named, Asked(file): Asked<File>) -> Reply {
    Ok(ok(&server.office.look(move |app| app.file_text(&name, &file.path, caller.seat == Seat::Reviewer)).await?))
}

pub(super) async fn preview(_: Caller, State(server): Shared, Sent(search): Sent<Search>) -> Reply {
    let find = Find { limit: PREVIEWED_MATCHES, explain: true, lexical: search.lexical };
    Ok(enveloped(&server.staff.finders.ask(move |router| router.preview(&search.request, &find)).await?))
}

pub(super) async fn permissions(_: Reviewer, State(server): Shared) -> Reply {
    Ok(ok(&server.office.look(|app| app.permits()).await?))
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct LogFilter {
    before: String,
    skill: String,
    outcome: String,
}

pub(super) async fn log(_: Reviewer, State(server): Shared, Asked(asked): Asked<LogFilter>) -> Reply {
    let wrong = |cause: String| Error::new(Code::Usage, format!("the log cannot be filtered so: {cause}"));
    let before = given(&asked.before, |text| text.parse::<u64>().map_err(|cause| wrong(cause.to_string())))?;
    let outcome = |text: &str| serde_json::from_value::<Outcome>(text.into()).map_err(|cause| wrong(cause.to_string()));
    let (skill, outcome) = (given(&asked.skill, SkillName::from_words)?, given(&asked.outcome, outcome)?);
    let page = server.office.look(move |app| {
        let (mut newest, mut all) = (VecDeque::new(), 0);
        let chain = app.decisions(&DecisionFilter { skill, outcome, ..DecisionFilter::default() }, |entry| {
            if before.is_none_or(|before| entry.seq < before) {
                newest.push_front(entry);
                newest.truncate(ROWS);
                all += 1;
            }
        })?;
        Ok(json!({ "earlier": all - newest.len(), "decisions": newest, "intact": chain.is_ok() }))
    });
    Ok(ok(&page.await?))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Grants {
    skill: String,
    #[serde(default)]
    permissions: Vec<String>,
    /// Only for giving.
    #[serde(default)]
    term: String,
    #[serde(default)]
    approve: Vec<Digest>,
}

pub(super) async fn grant(Reviewer(caller): Reviewer, State(server): Shared, Sent(grants): Sent<Grants>) -> Reply {
    let Grants { skill, permissions, term, approve } = grants;
    let Some((_, Answer::Yes(term))) = Answer::ALL.into_iter().find(|(name, _)| *name == term) else {
        return Err(Error::new(Code::Usage, "`term` must be once, hour or always").into());
    };
    Ok(server.change(caller, approve, move |app| Ok(json!({ "grants": app.grant(&skill, &permissions, term)? }))).await)
}

pub(super) async fn revoke(Reviewer(caller): Reviewer, State(server): Shared, Sent(grants): Sent<Grants>) -> Response {
    let Grants { skill, permissions, .. } = grants;
    server.change(caller, Vec::new(), move |app| Ok(json!({ "revoked": app.revoke(&skill, &permissions)? }))).await
}
