//! `adopt`: take over what hosts already have.

use std::collections::BTreeSet;
use std::path::PathBuf;

use skillhold_install::npm::{Importer, NpmLock};
use skillhold_install::{Adopter, Goal, Hosts, Problem, Source, State, WantedSkill};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::{Result, SkillName, did_you_mean, err};

use super::approval::{ChangeOptions, Goals, PlanReport, approve_and_apply, make_plan};
use super::import::npm_lock_path;
use super::maintain::routing_goals;
use crate::context::{Context, Workspace};
use crate::inventory::unmanaged_in;
use crate::sources::resolver;

#[derive(Debug)]
pub struct AdoptOptions {
    /// With none, all.
    pub names: Vec<String>,
    /// Sources that copies may be from, besides those of the manifest.
    pub sources: Vec<String>,
    /// Hosts to serve besides those that have the skills.
    pub hosts: Hosts,
}

pub fn adopt(cx: &Context<'_>, adopt: &AdoptOptions, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    conclude(cx, &workspace, "adopt", adoption(cx, &workspace, adopt)?, change)
}

/// Moves the skills `names` behind the router, and in the same plan takes over those that nothing manages.
pub(crate) fn adopt_and_route(cx: &Context<'_>, names: Vec<String>, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let known = workspace.state.names();
    let (managed, names): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| known.iter().any(|other| other.as_str() == name));
    // With no names, either step would take every skill.
    let adopt = AdoptOptions { names, sources: Vec::new(), hosts: Hosts::new() };
    let mut adoption = if adopt.names.is_empty() { Adoption::default() } else { adoption(cx, &workspace, &adopt)? };
    for name in &adoption.staying {
        adoption.goals.goals.remove(name);
        adoption.goals.extras.files.retain(|file| file.for_skill.as_ref() != Some(name));
        cx.ui.notice(&format!("{name} points outside its folder, so it is not moved behind the router"));
    }
    for goal in adoption.goals.goals.values_mut() {
        if let Goal::Have(want) = goal {
            want.request.routed = true;
        }
    }
    if !managed.is_empty() {
        let Goals { goals, problems, .. } = routing_goals(cx, &workspace, &managed, true)?;
        adoption.goals.goals.extend(goals);
        adoption.goals.problems.extend(problems);
    }
    conclude(cx, &workspace, "route", adoption, change)
}

#[derive(Default)]
struct Adoption {
    goals: Goals,
    /// The lock of npm `skills`, if there is one.
    npm_lock: Option<PathBuf>,
    /// The skills whose paths would lead elsewhere after a move.
    staying: Vec<SkillName>,
}

fn adoption(cx: &Context<'_>, workspace: &Workspace, adopt: &AdoptOptions) -> Result<Adoption> {
    let state = &workspace.state;
    let path = npm_lock_path(cx);
    let npm = NpmLock::read(&path, cx.scope.show(&path))?;
    let (unmanaged, plugins) = unmanaged_in(&cx.scope, state);
    // A clone has that lock, and may have none of its skills yet.
    let listed = npm.iter().flat_map(|lock| &lock.skills).filter(|_| cx.scope.own_top().is_some());
    let listed = listed.filter_map(|(key, entry)| Some((SkillName::from_words(key).ok()?, key, entry)));
    let managed = state.names();
    let is_absent = |name: &SkillName| !unmanaged.skills.contains_key(name) && !managed.contains(name);
    let absent = Vec::from_iter(listed.filter(|(name, ..)| is_absent(name)));
    let offered = unmanaged.skills.keys().chain(plugins.keys()).chain(absent.iter().map(|(name, ..)| name)).collect();
    let chosen = choose(cx, state, &offered, &adopt.names)?;

    let resolver = resolver(cx, workspace);
    let sources = sources(cx, state, adopt)?;
    // A mistyped source must not pass for one that lacks the skills.
    sources.iter().take(adopt.sources.len()).try_for_each(|source| resolver.fetcher.fetch(source, &[]).map(drop))?;
    let mut adopter = Adopter::new(&resolver.fetcher, npm.as_ref(), sources, state.default_hosts.clone());
    let mut goals = Goals::default();
    let mut take = |name: &SkillName, want: Result<WantedSkill>| {
        let goal = want.map(|mut want| {
            want.request.hosts.extend(&adopt.hosts);
            Goal::Have(Box::new(want))
        });
        goals.insert(name, goal);
    };
    for (name, paths) in unmanaged.skills.iter().filter(|(name, _)| chosen.contains(name)) {
        cx.ui.working(&format!("Looking for the source of {name}"));
        take(name, adopter.skill(name, paths));
    }
    let mut importer = Importer::new(&resolver.fetcher, state.default_hosts.clone());
    for (name, key, entry) in absent.iter().filter(|(name, ..)| chosen.contains(name)) {
        take(name, importer.import(name, key, entry));
    }
    let (plugins, namesakes): (Vec<_>, Vec<_>) = plugins
        .iter()
        .filter(|(name, _)| chosen.contains(name))
        .partition(|(name, _)| !unmanaged.skills.contains_key(name));
    plugins.into_iter().for_each(|(name, installs)| take(name, adopter.plugin(name, installs)));
    goals.problems.extend(namesakes.into_iter().map(|(name, _)| {
        let error = err!(NameTaken, "a skill has the name of this plugin, which stays with its host");
        Problem::with(name, error.hint("to manage both, add the plugin with `--plugin NAME --as OTHER`"))
    }));
    goals.extras.files = adopter.extras;
    Ok(Adoption { goals, npm_lock: npm.is_some().then_some(path), staying: adopter.staying })
}

fn conclude(
    cx: &Context<'_>,
    workspace: &Workspace,
    command: &str,
    Adoption { goals, npm_lock, .. }: Adoption,
    change: ChangeOptions,
) -> Result<PlanReport> {
    let mut proposal = make_plan(cx, workspace, command, &goals, change)?;
    if let Some(path) = npm_lock.filter(|_| !proposal.is_empty()) {
        proposal
            .plan
            .warn(format!("{} stays as it is; update these skills with Skillhold alone", cx.scope.show(&path)));
    }
    approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)
}

fn choose(
    cx: &Context<'_>,
    state: &State,
    offered: &BTreeSet<&SkillName>,
    typed: &[String],
) -> Result<BTreeSet<SkillName>> {
    if typed.is_empty() || typed.iter().any(|word| word == "*") {
        return Ok(offered.iter().copied().cloned().collect());
    }
    let managed = state.names();
    let named = |word: &String| match SkillName::from_words(word)? {
        name if offered.contains(&name) || managed.contains(&name) => Ok(name),
        name => {
            let lists = || format!("{} names those that there are; `-g` is for the user's", cx.scope.command("list"));
            let hint = did_you_mean(word, offered.iter().map(|name| name.as_str())).unwrap_or_else(lists);
            Err(err!(NotFound, "no host has an unmanaged skill `{name}` here").hint(hint))
        }
    };
    typed.iter().map(named).collect()
}

/// Those that were typed, and then those of the manifest.
fn sources(cx: &Context<'_>, state: &State, adopt: &AdoptOptions) -> Result<Vec<Source>> {
    let typed = adopt.sources.iter().map(|word| Ok(crate::sources::read_source(cx, word)?.0));
    let known = BTreeSet::from_iter(state.manifest.skills.values().map(|request| request.source.clone()));
    typed.chain(known.into_iter().map(Ok)).collect()
}
