//! The dashboard's routes that change what is installed or taught. Each calls what its command calls.

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use skillhold_app::context::{Approval, Context};
use skillhold_app::installer::{self, AddOptions, AdoptOptions, ChangeOptions, PlanReport};
use skillhold_app::learner::{self, TeachOptions, TeachSource};
use skillhold_install::{Hosts, MergeSide, PlanOptions, ScopeKind};
use skillhold_model::{Digest, Result, err};

use super::Shared;
use super::auth::Reviewer;
use super::reply::JsonBody;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ActionBody {
    action: Action,
    /// Only an undo can do without. It then takes back the latest change of either scope.
    scope: Option<ScopeKind>,
    #[serde(default)]
    names: Vec<String>,
    winner: Option<Winner>,
    #[serde(default)]
    replace: bool,
    #[serde(default)]
    approve: Vec<Digest>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add(Addition),
    Update,
    Enable,
    Disable,
    Route,
    Unroute,
    Sync,
    Restore,
    Remove,
    Adopt,
    Undo,
}

/// The action's `names` are the skills to take from the source.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Addition {
    source: String,
    plugins: Vec<String>,
    hosts: Vec<String>,
    rename: Option<String>,
    routed: bool,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Winner {
    Mine,
    Theirs,
}

fn carry_out(cx: &Context<'_>, asked: ActionBody) -> Result<PlanReport> {
    let ActionBody { action, scope, names, winner, replace, .. } = asked;
    let winner = winner.map(|winner| match winner {
        Winner::Mine => MergeSide::Mine,
        Winner::Theirs => MergeSide::Theirs,
    });
    let plan = PlanOptions { winner, replace, ..PlanOptions::default() };
    let change = ChangeOptions { plan, approval: Approval::Ask };
    let cx = &match (scope, &action) {
        (Some(kind), _) => cx.of_scope(kind)?,
        (None, Action::Undo) => return learner::undo_in_any_scope(cx, change),
        (None, _) => return Err(err!(Usage, "`scope` must be project or user")),
    };
    match action {
        Action::Add(Addition { source, plugins, hosts, rename, routed }) => {
            let hosts = hosts.iter().map(|host| host.parse()).collect::<Result<_>>()?;
            let add = AddOptions { source, skills: names, plugins, hosts, rename, routed, ..AddOptions::default() };
            installer::add(cx, &add, change)
        }
        Action::Update => installer::update(cx, &names, change),
        Action::Sync => installer::sync(cx, false, false, change),
        Action::Adopt => {
            installer::adopt(cx, &AdoptOptions { names, sources: Vec::new(), hosts: Hosts::new() }, change)
        }
        Action::Undo => learner::undo(cx, change),
        // To the services below, no name means every skill.
        _ if names.is_empty() => Err(err!(Usage, "`names` must name a skill")),
        Action::Enable => installer::set_enabled(cx, &names, true, false, change),
        Action::Disable => installer::set_enabled(cx, &names, false, false, change),
        Action::Route => installer::set_routed(cx, &names, true, change),
        Action::Unroute => installer::set_routed(cx, &names, false, change),
        Action::Restore => installer::restore(cx, &names, change),
        Action::Remove => installer::remove(cx, &names, &Hosts::new(), change),
    }
}

pub(super) async fn act(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(asked): JsonBody<ActionBody>,
) -> Response {
    let approve = asked.approve.clone();
    let work = move |cx: &Context<'_>| {
        let PlanReport { plan, outcome, next_steps, error, .. } = carry_out(cx, asked)?;
        Ok(json!({ "plan": plan, "outcome": outcome, "next_steps": next_steps, "error": error }))
    };
    server.change(caller, approve, work).await
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TeachingBody {
    skill: String,
    request: String,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    approve: Vec<Digest>,
}

pub(super) async fn teach(
    Reviewer(caller): Reviewer,
    State(server): Shared,
    JsonBody(TeachingBody { skill, request, force, approve }): JsonBody<TeachingBody>,
) -> Response {
    let source = TeachSource::Typed { skill, requests: vec![request] };
    let options = TeachOptions { source, approval: Approval::Ask, force };
    server.change(caller, approve, move |cx| learner::teach(cx, &options)).await
}
