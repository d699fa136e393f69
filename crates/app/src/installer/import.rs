//! `import`: take over a project or a home that npm `skills` set up.

use skillhold_install::npm::{Importer, NpmLock, PROJECT_LOCK};
use skillhold_install::{Goal, Host, Hosts, Problem, ScopeKind, WantedSkill};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::{Result, SkillName, err};

use super::approval::{ChangeOptions, Goals, PlanReport, approve_and_apply, make_plan};
use crate::context::Context;
use crate::sources::resolver;

pub(super) fn npm_lock_path(cx: &Context<'_>) -> std::path::PathBuf {
    match (cx.scope.kind, &cx.settings.state_home) {
        (ScopeKind::Project, _) => cx.scope.root().join(PROJECT_LOCK),
        (ScopeKind::User, Some(state_home)) => state_home.join("skills/.skill-lock.json"),
        (ScopeKind::User, None) => cx.scope.root().join(".agents/.skill-lock.json"),
    }
}

/// `hosts` are served besides those that the files on disk show.
pub fn import(cx: &Context<'_>, hosts: &Hosts, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    let path = npm_lock_path(cx);
    let shown = cx.scope.show(&path);
    let old = NpmLock::read(&path, shown.clone())?.ok_or_else(|| {
        err!(NotFound, "there is nothing to import: {} does not exist", path.display())
            .hint("`skillhold import` reads a project's lock, and `skillhold import -g` the home's")
    })?;

    let remembered = old.last_selected_agents.iter().filter_map(|id| id.parse::<Host>().ok());
    let remembered: Hosts = remembered.filter(|host| !cx.scope.folders(*host).is_empty()).collect();
    let preferred = [hosts, &remembered].into_iter().find(|hosts| !hosts.is_empty());
    let resolver = resolver(cx, &workspace);
    let mut importer = Importer::new(&resolver.fetcher, preferred.unwrap_or(&state.default_hosts).clone());

    let mut goals = Goals::default();
    let mut ours = Vec::new();
    for (key, entry) in &old.skills {
        match SkillName::from_words(key) {
            Ok(name) if state.manifest.skills.contains_key(&name) => {
                // A source that was out of reach may by now show which version this is.
                let unverified = state.lock.get(&name).filter(|locked| locked.pin.unverified);
                let again = unverified.and_then(|_| importer.import(&name, key, entry).ok());
                match again.filter(|want| !want.package.pin.unverified).zip(state.wanted(&name)) {
                    Some((want, request)) => {
                        goals.insert(&name, Ok(Goal::Have(Box::new(WantedSkill { request, ..want }))))
                    }
                    None => ours.push(name),
                }
            }
            Ok(name) => {
                let goal = importer.import(&name, key, entry).map(|mut want| {
                    want.request.hosts.extend(hosts);
                    Goal::Have(Box::new(want))
                });
                goals.insert(&name, goal);
            }
            Err(error) => goals.problems.push(Problem::of(error.in_file(&shown))),
        }
    }
    let mut proposal = make_plan(cx, &workspace, "import", &goals, change)?;
    proposal.plan.unchanged.extend(ours);
    if !proposal.is_empty() {
        proposal.plan.warn(format!("{shown} stays as it is; delete it once nobody uses npm `skills` here"));
    }
    approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)
}
