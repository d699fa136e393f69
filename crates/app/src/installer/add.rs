//! `add`: choose skills from a source and install them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use skillhold_install::{
    Candidate, Catalog, DuplicateSkill, Goal, Host, Hosts, Package, PlanOptions, Problem, Scope, Selector,
    SkillRequest, Source, State,
};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, ErrorClass, RelPath, Result, SkillName, err};

use super::approval::{ChangeOptions, Goals, PlanReport, approve_and_apply, make_plan};
use super::rollback::verify_or_roll_back;
use crate::context::{Approval, Context, OfferedSkill};
use crate::sources::read_catalog;

#[derive(Debug)]
pub struct AddOptions {
    pub source: String,
    /// Names or paths. With none, a person picks; with none and no person, or with `*`, all.
    pub skills: Vec<String>,
    pub hosts: Hosts,
    pub rename: Option<String>,
    pub copy: bool,
    pub routed: bool,
    /// Start the hosts afterwards, each for at most this long, and roll back if one fails a skill.
    pub verify: Option<Duration>,
}

/// What a source has. Every `SKILL.md` in it is in one of the three lists.
#[derive(Debug, Serialize)]
pub struct SourceListing {
    pub skills: Vec<OfferedSkill>,
    pub copies: Vec<DuplicateSkill>,
    pub problems: Vec<Problem>,
}

impl SourceListing {
    pub fn trouble(&self) -> Option<ErrorClass> {
        let class = if self.skills.is_empty() { ErrorClass::BadInput } else { ErrorClass::Finding };
        (!self.problems.is_empty()).then_some(class)
    }
}

/// The skills that were asked for, and what is wrong with those that cannot be had.
struct Choice<'a> {
    skills: Vec<&'a Candidate>,
    copies: Vec<DuplicateSkill>,
    problems: Vec<Problem>,
}

impl<'a> Choice<'a> {
    fn of(catalog: &'a Catalog, selectors: &[Selector]) -> Self {
        if selectors.is_empty() {
            let problems = catalog.problems.clone();
            return Self { skills: catalog.skills().collect(), copies: catalog.copies.clone(), problems };
        }
        let mut skills = BTreeMap::new();
        let mut problems = Vec::new();
        for selector in selectors {
            match catalog.find_typed(selector) {
                Ok(skill) => drop(skills.insert(&skill.path, skill)),
                Err(error) => problems.push(Problem { name: selector.name().cloned(), ..Problem::of(error) }),
            }
        }
        Self { skills: skills.into_values().collect(), copies: Vec::new(), problems }
    }

    fn offered(&self) -> Vec<OfferedSkill> {
        let offer = |skill: &&Candidate| OfferedSkill {
            name: skill.name.clone(),
            description: skill.description.clone(),
            path: skill.path.clone(),
        };
        self.skills.iter().map(offer).collect()
    }
}

/// What `source` has, or those of its skills that `skills` names.
pub fn list_source(cx: &Context<'_>, source: &str, skills: &[String]) -> Result<SourceListing> {
    let (catalog, selectors) = read_catalog(cx, &cx.open_to_read()?, source, skills)?;
    let choice = Choice::of(&catalog, &selectors);
    Ok(SourceListing { skills: choice.offered(), copies: choice.copies, problems: choice.problems })
}

pub fn add(cx: &Context<'_>, add: &AddOptions, ChangeOptions { plan, approval }: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    let (catalog, selectors) = read_catalog(cx, &workspace, &add.source, &add.skills)?;
    let mut choice = Choice::of(&catalog, &selectors);
    let passed_over = selectors.is_empty().then(|| catalog.pass_over_ignored(&mut choice.skills)).flatten();

    let undecided = add.skills.is_empty() && selectors.is_empty() && choice.skills.len() > 1;
    let picks = undecided && approval == Approval::Ask && cx.ui.is_interactive();
    if picks {
        choice = pick(cx, &choice)?;
    }
    let rename = add.rename.as_deref().map(SkillName::from_words).transpose()?;
    if rename.is_some() && choice.skills.len() > 1 {
        let message = format!("`--as` names one skill, and {} were chosen", choice.skills.len());
        return Err(Error::new(Code::Usage, message).hint("choose one with `-s NAME`"));
    }

    let chosen: Vec<_> = choice.skills.iter().map(|skill| (*skill, rename.as_ref().unwrap_or(&skill.name))).collect();
    let mut goals = Goals { problems: choice.problems, ..Goals::default() };
    for ((skill, name), package) in chosen.iter().zip(catalog.packages(&chosen)?) {
        let request = SkillRequest {
            source: catalog.snapshot.source.clone(),
            skill: catalog.selector_for(skill),
            hosts: add.hosts.clone(),
            copy: add.copy,
            routed: add.routed,
            enabled: true,
        };
        let goal = package.and_then(|package| match goals.goals.get(name) {
            None => goal(name, request, package, state, plan.replace),
            Some(_) => Err(err!(NameTie, "two of the chosen skills are named `{name}`")
                .hint("add them one at a time, the second with `--as NAME`")),
        });
        match goal {
            Ok(goal) => goals.insert(name, Ok(goal)),
            Err(error) => {
                goals.problems.push(Problem { paths: vec![skill.path.clone()], ..Problem::with(name, error) })
            }
        }
    }

    let change = ChangeOptions { plan: PlanOptions { must_upload: true, ..plan }, approval };
    let mut proposal = make_plan(cx, &workspace, "add", goals, change)?;
    proposal.plan.verifies = add.verify.is_some();
    proposal.plan.copies = choice.copies;
    passed_over.into_iter().for_each(|warning| proposal.plan.warn(warning));
    let names = chosen.iter().map(|(_, name)| *name);
    add_warnings(&cx.scope, add, &catalog.snapshot.source, names, state)
        .into_iter()
        .for_each(|one| proposal.plan.warn(one));
    let report =
        approve_and_apply(cx, proposal, approval, if picks { IntentBasis::Clarified } else { IntentBasis::Explicit })?;
    match add.verify {
        Some(timeout) => verify_or_roll_back(cx, &workspace, report, &add.hosts, timeout),
        None => Ok(report),
    }
}

/// What a person picks of `choice`.
fn pick<'c>(cx: &Context<'_>, choice: &Choice<'c>) -> Result<Choice<'c>> {
    let picked = cx.ui.pick(&choice.offered())?;
    let skills = picked.iter().filter_map(|index| choice.skills.get(*index).copied()).collect();
    choice.problems.iter().for_each(|problem| cx.ui.notice(&format!("not offered: {}", problem.error)));
    Ok(Choice { skills, copies: Vec::new(), problems: Vec::new() })
}

/// What the user may not expect of adding the skills `names` so.
fn add_warnings<'n>(
    scope: &Scope,
    add: &AddOptions,
    source: &Source,
    names: impl Iterator<Item = &'n SkillName>,
    state: &State,
) -> Vec<String> {
    let mut caveats = Vec::new();
    let staying = some_of(names.filter(|name| !add.routed && state.wanted(name).is_some_and(|old| old.routed)), 3);
    if !staying.is_empty() {
        let unroute = scope.command("unroute NAME");
        caveats.push(format!("{staying}: routed already, which only {unroute} changes"));
    }
    if source.private_url.is_set() {
        let advice = source.advice_on_secret();
        caveats.push(format!("what may be a secret in the URL is not stored; for updates and clones, {advice}"));
    }
    let has_no_host = add.hosts.is_empty() && state.manifest.hosts.is_empty();
    if !add.routed && has_no_host && state.default_hosts == Host::universal() {
        let caveat = "no host was detected, so skills go to the shared .agents/skills; name hosts with `-a`";
        caveats.push(caveat.into());
    }
    caveats
}

/// The goal for a skill that may be installed already. Adding never takes a host away, nor a
/// skill from behind the router.
fn goal(name: &SkillName, mut request: SkillRequest, package: Package, state: &State, replace: bool) -> Result<Goal> {
    let locked = state.lock.get(name);
    let old = state.wanted(name).or_else(|| locked.map(|locked| locked.request.clone()));
    let mut afresh = false;
    if let Some(old) = old {
        let moved = locked.map(|locked| &locked.pin.path);
        afresh = !is_same_skill(&old, moved, &request, &package.pin.path);
        if afresh && !replace {
            let from = locked.map_or(String::new(), |locked| format!(" ({})", locked.pin.path));
            let message = format!("another skill named `{name}` is already installed, from {}{from}", old.source);
            return Err(Error::new(Code::NameTaken, message)
                .hint("`--as NAME` installs this one beside it; `--replace` puts this one in its place"));
        }
        request.hosts.extend(old.hosts);
        request.copy |= old.copy;
        request.routed |= old.routed;
    } else if request.hosts.is_empty() {
        request.hosts.clone_from(&state.default_hosts);
    }
    Ok(Goal::have(request, package, afresh))
}

/// Whether two requests mean one skill, perhaps at another ref or by way of another folder.
fn is_same_skill(old: &SkillRequest, old_path: Option<&RelPath>, new: &SkillRequest, new_path: &RelPath) -> bool {
    let before = &old.source;
    let now = &new.source;
    let asked_alike = before.address_of(&before.subpath) == now.address_of(&now.subpath) && old.skill == new.skill;
    asked_alike || old_path.is_some_and(|old_path| before.address_of(old_path) == now.address_of(new_path))
}
