//! The dashboard's routes that read what others have published. The policy may ask first, as at the terminal.

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use skillhold_app::context::Context;
use skillhold_app::discovery::{self, DiscoverOptions};
use skillhold_app::{installer, inventory};
use skillhold_install::ScopeKind;
use skillhold_model::{Digest, SkillName};

use super::Shared;
use super::auth::Reviewer;
use super::reply::{ApiResult, JsonBody, ok};

const MATCHES: usize = 10;
const AUDITED: usize = 3;

/// Where a skill can be added.
pub(super) async fn destinations(_: Reviewer, State(server): Shared) -> ApiResult {
    let look = |cx: &Context<'_>| {
        let scopes = [ScopeKind::Project, ScopeKind::User].into_iter().filter(|kind| cx.of_scope(*kind).is_ok());
        Ok(json!({ "scopes": Vec::from_iter(scopes), "hosts": inventory::hosts(cx)?.0 }))
    };
    Ok(ok(&server.change_pool.look(look).await?))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchBody {
    request: String,
    #[serde(default)]
    approve: Vec<Digest>,
}

pub(super) async fn search(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(SearchBody { request, approve }): JsonBody<SearchBody>,
) -> Response {
    let options =
        DiscoverOptions { registries: Vec::new(), limit: MATCHES, audited: AUDITED, refresh: false, lexical: false };
    let work = move |cx: &Context<'_>| {
        discovery::discover(cx, &request, &options).data().map(|found| json!(found)).map_err(Clone::clone)
    };
    server.change(caller, approve, work).await
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PreviewBody {
    name: SkillName,
    source: String,
    plugin: bool,
    #[serde(default)]
    approve: Vec<Digest>,
}

pub(super) async fn preview(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(PreviewBody { name, source, plugin, approve }): JsonBody<PreviewBody>,
) -> Response {
    server.change(caller, approve, move |cx| discovery::preview(cx, &name, &source, plugin)).await
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceBody {
    source: String,
    #[serde(default)]
    approve: Vec<Digest>,
}

pub(super) async fn offers(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(SourceBody { source, approve }): JsonBody<SourceBody>,
) -> Response {
    server.change(caller, approve, move |cx| installer::list_source(cx, &source, &[])).await
}
