//! The routes under `/view`. They are the dashboard's own, and change with it.

use std::collections::VecDeque;
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use skillhold_app::context::{ConsentAnswer, Context};
use skillhold_app::dashboard;
use skillhold_app::permits::{self, DecisionFilter};
use skillhold_app::router::FindOptions;
use skillhold_app::verifier;
use skillhold_install::Hosts;
use skillhold_model::token::TokenRole;
use skillhold_model::{Digest, Result, SkillName, err};
use skillhold_permit::log::LoggedOutcome;

use super::Shared;
use super::api::FindBody;
use super::auth::{Caller, Reviewer};
use super::reply::{ApiResult, JsonBody, PathPart, QueryString, enveloped, ok};

pub(super) const ROWS: usize = 50;
const PREVIEWED_MATCHES: usize = 10;
const HOST_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) async fn session(caller: Caller, State(server): Shared) -> Response {
    ok(&json!({
        "mode": if server.auth.is_owners() { "local" } else { "team" },
        "name": caller.actor.id,
        "role": caller.role,
        "is_attended": caller.is_person,
        "project": server.project,
        "version": env!("CARGO_PKG_VERSION"),
    }))
}

/// A form sends a field that was left empty.
pub(super) fn given<T>(text: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(parse).transpose()
}

pub(super) async fn measure(_: Reviewer, State(server): Shared) -> ApiResult {
    Ok(ok(&server.slow_pool.look(|cx| verifier::doctor(cx, &Hosts::new(), HOST_TIMEOUT)).await?))
}

pub(super) async fn skill_detail(caller: Caller, State(server): Shared, PathPart(name): PathPart) -> ApiResult {
    Ok(ok(&server
        .blocking_pool
        .look(move |cx| dashboard::skill_detail(cx, &name, caller.role == TokenRole::Reviewer))
        .await?))
}

#[derive(Debug, Deserialize)]
pub(super) struct FileQuery {
    path: String,
}

pub(super) async fn file(
    caller: Caller,
    State(server): Shared,
    PathPart(name): PathPart,
    QueryString(file): QueryString<FileQuery>,
) -> ApiResult {
    Ok(ok(&server
        .blocking_pool
        .look(move |cx| dashboard::file_text(cx, &name, &file.path, caller.role == TokenRole::Reviewer))
        .await?))
}

pub(super) async fn preview(_: Caller, State(server): Shared, JsonBody(search): JsonBody<FindBody>) -> ApiResult {
    let find = FindOptions { limit: PREVIEWED_MATCHES, explain: true, lexical: search.lexical };
    Ok(enveloped(&server.services.finders.ask(move |router| router.preview(&search.request, &find)).await?))
}

pub(super) async fn permissions(_: Reviewer, State(server): Shared) -> ApiResult {
    Ok(ok(&server.blocking_pool.look(permits::list_permits).await?))
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct LogFilter {
    before: String,
    skill: String,
    outcome: String,
}

pub(super) async fn log(_: Reviewer, State(server): Shared, QueryString(asked): QueryString<LogFilter>) -> ApiResult {
    let wrong = |cause: String| err!(Usage, "the log cannot be filtered so: {cause}");
    let before = given(&asked.before, |text| text.parse::<u64>().map_err(|cause| wrong(cause.to_string())))?;
    let outcome =
        |text: &str| serde_json::from_value::<LoggedOutcome>(text.into()).map_err(|cause| wrong(cause.to_string()));
    let skill = given(&asked.skill, SkillName::from_words)?;
    let outcome = given(&asked.outcome, outcome)?;
    let page = server.blocking_pool.look(move |cx| {
        let mut newest = VecDeque::new();
        let mut all = 0;
        let chain = permits::read_log(cx, &DecisionFilter { skill, outcome, ..DecisionFilter::default() }, |entry| {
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
pub(super) struct GrantBody {
    skill: String,
    #[serde(default)]
    permissions: Vec<String>,
    #[serde(default)]
    term: String,
    #[serde(default)]
    approve: Vec<Digest>,
}

pub(super) async fn grant(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(grants): JsonBody<GrantBody>,
) -> ApiResult {
    let GrantBody { skill, permissions, term, approve } = grants;
    let Some((_, ConsentAnswer::Yes(term))) = ConsentAnswer::ALL.into_iter().find(|(name, _)| *name == term) else {
        return Err(err!(Usage, "`term` must be once, hour or always").into());
    };
    Ok(server
        .change(caller, approve, move |cx| Ok(json!({ "grants": permits::grant(cx, &skill, &permissions, term)? })))
        .await)
}

/// One listed grant, or else those of every version of a skill.
#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum RevocationBody {
    Listed {
        id: i64,
        at: Timestamp,
    },
    OfSkill {
        skill: String,
        #[serde(default)]
        permissions: Vec<String>,
    },
}

pub(super) async fn revoke(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(asked): JsonBody<RevocationBody>,
) -> Response {
    let revoke = move |cx: &Context<'_>| match asked {
        RevocationBody::Listed { id, at } => permits::revoke_listed(cx, id, at),
        RevocationBody::OfSkill { skill, permissions } => permits::revoke(cx, &skill, &permissions),
    };
    server.change(caller, Vec::new(), move |cx| Ok(json!({ "revoked": revoke(cx)? }))).await
}
