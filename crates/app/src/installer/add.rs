//! `add`: choose skills from a source and install them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skillhold_install::{
    Catalog, Choices, Extent, ExtraContent, ExtraFile, Goal, Groups, Host, Hosts, LockEntry, Package, Pin, PlanOptions,
    Problem, Proposal, Scope, Selector, SkillRequest, Source, State,
};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, RelPath, Result, SkillName, err};
use skillhold_store::Item;

use super::approval::{ChangeOptions, Goals, PlanReport, approve_and_apply};
use super::choice::{Choice, worth_offering};
use super::ignore_rules::plan_with_ignore_rules;
use super::rollback::verify_or_roll_back;
use crate::context::{Approval, Context, Workspace};
use crate::sources::{read_offers_to_install, resolver};

#[derive(Debug, Default)]
pub struct AddOptions {
    pub source: String,
    /// Names or paths. With none, a person picks; with none and no person, or with `*`, all.
    pub skills: Vec<String>,
    /// The plugins to install whole, or `*` for all.
    pub plugins: Vec<String>,
    pub hosts: Hosts,
    pub rename: Option<String>,
    pub copy: bool,
    pub routed: bool,
    /// The groups to put them in, which this developer then opts into.
    pub groups: Vec<String>,
    /// Copy the source into the project, and add it from there.
    pub vendor: bool,
    pub writes_ignore_rules: bool,
    /// Leave out what they need.
    pub no_deps: bool,
    /// Start the hosts afterwards, each for at most this long, and roll back if one fails a skill.
    pub verify: Option<Duration>,
}

pub fn add(cx: &Context<'_>, add: &AddOptions, ChangeOptions { plan, approval }: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    let takes_all = add.plugins.is_empty() && !(approval == Approval::Ask && cx.ui.is_interactive());
    let (catalog, mut selectors) = read_offers_to_install(cx, &workspace, (&add.source, &add.skills), takes_all)?;
    let typed_source = catalog.snapshot.source.clone();
    let vendored = add.vendor.then(|| vendor(cx, &workspace, &typed_source, plan.replace)).transpose()?;
    let catalog = vendored.as_ref().map_or(catalog, |(catalog, ..)| Arc::clone(catalog));
    let mut plugins = named_plugins(&catalog, &add.plugins)?;
    if add.skills.is_empty() && !add.routed {
        plugins.extend(take_plugin_names(&catalog, &mut selectors));
    }
    let is_undecided = add.skills.is_empty() && selectors.is_empty() && plugins.is_empty();
    let is_all = selectors.is_empty() && (is_undecided || !add.skills.is_empty());
    let mut choice = match is_all {
        true => Choice::published(&catalog),
        false if selectors.is_empty() => Choice::default(),
        false => Choice::of(&catalog, &selectors),
    };
    choice.plugins = plugins.into_iter().collect();
    let offers = if is_undecided && !add.routed { worth_offering(&catalog) } else { Vec::new() };
    let has_a_choice = choice.skills.len() > 1 || !offers.is_empty();
    let picks = is_undecided && has_a_choice && approval == Approval::Ask && cx.ui.is_interactive();
    if picks {
        choice = choice.pick(cx, &catalog, &offers)?;
    }
    if choice.plugins.is_empty() {
        catalog.require_skills()?;
    }
    choice.note_plugins(&catalog, is_all && !picks);
    let mut goals = Goals { problems: std::mem::take(&mut choice.problems), ..Goals::default() };
    let groups = add.groups.iter().map(|word| SkillName::from_words(word)).collect::<Result<Groups>>()?;
    goals.extras.choices = Some(Choices { groups: &state.choices.groups | &groups, ..state.choices.clone() });
    Adding { cx, workspace: &workspace, catalog: &catalog, add, groups, typed_source, replace: plan.replace }
        .set_goals(&choice, &mut goals)?;
    let mut warnings = add_warnings(&cx.scope, add, &catalog.snapshot.source, goals.goals.keys(), state);
    let packages = goals.goals.values().filter_map(Goal::want).filter(|_| !is_all || picks);
    let mentioned = BTreeSet::from_iter(packages.flat_map(|want| catalog.mentioned_in(&want.package)));
    let change = ChangeOptions { plan: PlanOptions { must_upload: true, ..plan }, approval };
    if let Some((_, path, item)) = vendored {
        let copy = |name: &SkillName| ExtraFile {
            path: path.clone(),
            content: ExtraContent::Whole(item.clone()),
            for_skill: Some(name.clone()),
        };
        goals.extras.files.extend(goals.goals.keys().map(copy));
    }
    let mut proposal = plan_with_ignore_rules(cx, &workspace, "add", &mut goals, change, add.writes_ignore_rules)?;
    proposal.plan.verifies = add.verify.is_some();
    proposal.plan.copies = choice.copies;
    warnings.extend(suggestion(mentioned, state, &proposal));
    choice.notes.into_iter().chain(warnings).for_each(|warning| proposal.plan.warn(warning));
    let report =
        approve_and_apply(cx, proposal, approval, if picks { IntentBasis::Clarified } else { IntentBasis::Explicit })?;
    match add.verify {
        Some(timeout) => verify_or_roll_back(cx, &workspace, report, &add.hosts, timeout),
        None => Ok(report),
    }
}

/// `source` as if it had been read from a copy in the project, and that copy with its path.
fn vendor(
    cx: &Context<'_>,
    workspace: &Workspace,
    source: &Source,
    replace: bool,
) -> Result<(Arc<Catalog>, PathBuf, Item)> {
    let (snapshot, path, item) = resolver(cx, workspace).fetcher.vendor(source)?;
    let there = Item::read_without_litter(&path)?;
    if !there.is_absent() && there.content() != item.content() && !replace {
        let error = err!(Unmanaged, "{} exists, and differs from {source}", cx.scope.show(&path));
        return Err(error.hint("`--replace` replaces it, undoably"));
    }
    Ok((Catalog::read(snapshot)?, path, item))
}

fn named_plugins(catalog: &Catalog, typed: &[String]) -> Result<BTreeSet<SkillName>> {
    let mut names = BTreeSet::new();
    for word in typed {
        match word.as_str() {
            "*" if catalog.plugins().is_empty() => {
                return Err(err!(NotFound, "there is no plugin in {}", catalog.snapshot.source));
            }
            "*" => names.extend(catalog.plugins().into_iter().map(|offer| offer.name.clone())),
            // Hosts write `NAME@MARKETPLACE`.
            _ => _ = names.insert(SkillName::from_words(word.split('@').next().unwrap_or(word))?),
        }
    }
    Ok(names)
}

/// `SOURCE@NAME` means a plugin where the source has no skill of that name.
fn take_plugin_names(catalog: &Catalog, selectors: &mut Vec<Selector>) -> Vec<SkillName> {
    let is_plugin = |selector: &mut Selector| {
        catalog.find(selector).is_err_and(|error| error.code == Code::NotFound)
            && catalog.plugins().iter().any(|offer| Some(&offer.name) == selector.name())
    };
    selectors.extract_if(.., is_plugin).filter_map(|selector| selector.name().cloned()).collect()
}

/// A bare name in a skill's text is more often a pointer than a need.
fn suggestion(mut mentioned: BTreeSet<&SkillName>, state: &State, proposal: &Proposal) -> Option<String> {
    let is_planned = |name: &SkillName| proposal.plan.steps.iter().any(|step| step.name == name.as_str());
    mentioned.retain(|name| !state.lock.contains_key(name) && !is_planned(name));
    let names = some_of(mentioned, 6);
    (!names.is_empty() && !proposal.is_empty())
        .then(|| format!("the text also mentions the skills {names}; `-s NAME` takes one"))
}

struct Adding<'a> {
    cx: &'a Context<'a>,
    workspace: &'a Workspace,
    catalog: &'a Arc<Catalog>,
    add: &'a AddOptions,
    groups: Groups,
    /// The source before it was brought into the project.
    typed_source: Source,
    replace: bool,
}

impl Adding<'_> {
    fn set_goals(&self, choice: &Choice<'_>, goals: &mut Goals) -> Result<()> {
        let rename = self.add.rename.as_deref().map(SkillName::from_words).transpose()?;
        let chosen = choice.skills.len() + choice.plugins.len();
        if rename.is_some() && chosen > 1 {
            return Err(
                err!(Usage, "`--as` names one skill, and {chosen} were chosen").hint("choose one with `-s NAME`")
            );
        }
        for plugin in &choice.plugins {
            let name = rename.as_ref().unwrap_or(plugin);
            let goal = self.plugin_goal(name, plugin, goals);
            goals.insert(name, goal);
        }
        let requests = Vec::from_iter(choice.skills.iter().map(|skill| {
            let name = rename.as_ref().unwrap_or(&skill.name);
            (*skill, name, self.request(name, self.catalog.selector_for(skill)))
        }));
        let extents = requests.iter().map(|(skill, name, request)| (*skill, *name, Extent::of(request)));
        let packages = self.catalog.packages_with(&Vec::from_iter(extents))?;
        let plugins = self.plugins(goals);
        for ((skill, name, request), package) in requests.into_iter().zip(packages) {
            let address = request.source.address_of(&skill.path);
            let holder = plugins.iter().find(|(_, own, pin)| {
                pin.has_skill(&own.source, &skill.name, &address) && !own.hosts.is_disjoint(&request.hosts)
            });
            let goal = package.and_then(|package| match (holder, goals.goals.get(name)) {
                (Some((plugin, ..)), _) => Err(err!(NameTaken, "the plugin `{plugin}` has it already").hint(format!(
                    "for its skills alone, first run {}",
                    self.cx.scope.command(&format!("remove {plugin}"))
                ))),
                (None, None) => self.goal(name, request, package, false),
                (None, Some(_)) => Err(err!(NameTie, "two of the chosen skills are named `{name}`")
                    .hint("add them one at a time, the second with `--as NAME`")),
            });
            match goal {
                Ok(goal) => goals.insert(name, Ok(goal)),
                Err(error) => {
                    goals.problems.push(Problem { paths: vec![skill.path.clone()], ..Problem::with(name, error) })
                }
            }
        }
        Ok(())
    }

    /// The plugins that are installed or about to be.
    fn plugins(&self, goals: &Goals) -> Vec<(SkillName, SkillRequest, Pin)> {
        let locked = self.workspace.state.lock.iter().map(|(name, locked)| (name, &locked.request, &locked.pin));
        let planned = goals
            .goals
            .iter()
            .filter_map(|(name, goal)| goal.want().map(|want| (name, &want.request, &want.package.pin)));
        let plugins = locked.chain(planned).filter(|(_, request, _)| request.plugin().is_some());
        plugins.map(|(name, request, pin)| (name.clone(), request.clone(), pin.clone())).collect()
    }

    fn installed(&self, name: &SkillName) -> Option<SkillRequest> {
        let state = &self.workspace.state;
        state.wanted_or_locked(name)
    }

    /// Adding never takes a host away, nor a skill from behind the router.
    fn request(&self, name: &SkillName, skill: Selector) -> SkillRequest {
        let AddOptions { hosts, copy, routed, no_deps, .. } = self.add;
        let request = SkillRequest::new(self.catalog.snapshot.source.clone(), skill, hosts.clone());
        let mut request =
            SkillRequest { copy: *copy, routed: *routed, deps: !no_deps, groups: self.groups.clone(), ..request };
        if let Some(old) = self.installed(name) {
            request.live = old.live && old.source == request.source;
            request.groups.extend(old.groups);
            request.folders = old.folders;
            request.hosts.extend(old.hosts);
            request.copy |= old.copy;
            request.routed |= old.routed && !old.is_dependency && request.plugin().is_none();
        } else if request.hosts.is_empty() {
            request.hosts.clone_from(&self.workspace.state.default_hosts);
        }
        request
    }

    /// A plugin takes the place of its skills that were installed one by one, or hosts would load them twice.
    fn plugin_goal(&self, name: &SkillName, plugin: &SkillName, goals: &mut Goals) -> Result<Goal> {
        let mut request = self.request(name, Selector::Plugin(plugin.clone()));
        let package = resolver(self.cx, self.workspace).fetcher.plugin(self.catalog, name, &request.skill, None)?;
        let mut takes_name = false;
        for (other, LockEntry { request: own, pin, .. }) in &self.workspace.state.lock {
            let is_its = package.pin.has_skill(
                &request.source,
                own.skill.name().unwrap_or(other),
                &own.source.address_of(&pin.path),
            );
            if is_its
                && own.plugin().is_none()
                && own.hosts.iter().all(|host| host.target().is_none())
                && !own.hosts.is_disjoint(&request.hosts)
            {
                request.hosts.extend(&own.hosts);
                takes_name |= other == name;
                goals.goals.entry(other.clone()).or_insert_with(|| Goal::Yield(vec![name.clone()]));
            }
        }
        self.goal(name, request, package, takes_name).inspect_err(|_| {
            goals.goals.retain(|_, goal| !matches!(goal, Goal::Yield(successors) if successors.contains(name)));
        })
    }

    /// The goal for a name that may be taken already. With `may_replace`, whatever has it gives way.
    fn goal(&self, name: &SkillName, request: SkillRequest, package: Package, may_replace: bool) -> Result<Goal> {
        let locked = self.workspace.state.lock.get(name).map(|locked| &locked.pin.path);
        let other = {
            let as_typed = SkillRequest { source: self.typed_source.clone(), ..request.clone() };
            let is_it = |old: &SkillRequest| {
                [&request, &as_typed].iter().any(|new| is_same_skill(old, locked, new, &package.pin.path))
            };
            self.installed(name).filter(|old| !is_it(old))
        };
        if let Some(old) = other.as_ref().filter(|_| !self.replace && !may_replace) {
            let from = locked.map_or(String::new(), |path| format!(" ({path})"));
            let kind = if old.plugin().is_some() { "plugin" } else { "skill" };
            let message = format!("another {kind} named `{name}` is already installed, from {}{from}", old.source);
            return Err(Error::new(Code::NameTaken, message)
                .hint("`--as NAME` installs this one beside it; `--replace` puts this one in its place"));
        }
        Ok(Goal::have(request, package, other.is_some()))
    }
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
    let staying = some_of(
        names.filter(|name| !add.routed && state.wanted(name).is_some_and(|old| old.routed && !old.is_dependency)),
        3,
    );
    if !staying.is_empty() {
        let unroute = scope.command("unroute NAME");
        caveats.push(format!("{staying}: routed already, which only {unroute} changes"));
    }
    if skillhold_install::repository_top(&scope.project).is_some() && scope.is_outside(source) {
        caveats.push(format!(
            "{source} is not in the repository, so clones cannot install from it; `--vendor` brings it in"
        ));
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

/// Whether two requests mean one skill, perhaps at another ref or by way of another folder.
fn is_same_skill(old: &SkillRequest, old_path: Option<&RelPath>, new: &SkillRequest, new_path: &RelPath) -> bool {
    let before = &old.source;
    let now = &new.source;
    let asked_alike = before.address_of(&before.subpath) == now.address_of(&now.subpath) && old.skill == new.skill;
    let is_in_place = old_path.is_some_and(|old_path| before.address_of(old_path) == now.address_of(new_path));
    asked_alike || (is_in_place && old.plugin() == new.plugin())
}
