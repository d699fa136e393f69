//! Turns goals for skills into a plan. Every command that installs or removes comes through here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use skillhold_model::{Error, OrLog, Result, SkillName, err};
use skillhold_store::{InstallRecord, Item, RecordChange, disk};

use super::case::Case;
use super::decide::SkillDecision;
use super::exports::{Splice, splice};
use super::owned::{SettingsEdit, edit_settings};
use super::patches::Patcher;
use super::proposal::vacated;
use super::{
    Extras, Goal, Inherited, Move, PatchGoal, PlanAction, PlanOptions, PlanStep, Problem, Proposal, WantedSkill, Work,
};
use crate::dependencies::Linked;
use crate::hosts::limits;
use crate::manifest::Editor;
use crate::plugin::Dialect;
use crate::{
    Choices, DiskScan, ExportTarget, Host, Hosts, LOCK, Linker, Lock, LockEntry, MANIFEST, PathState, Resolver, Scope,
    State, lockfile,
};
use skillhold_model::text::some_of;
use std::path::PathBuf;

#[derive(Debug)]
pub struct Planner<'a> {
    pub state: &'a State,
    pub resolver: &'a Resolver<'a>,
    pub policy: PlanOptions,
    /// The skills that may not be installed, and why.
    pub barred: &'a BTreeMap<SkillName, Error>,
    pub linker: &'a Linker<'a>,
    pub extras: &'a Extras,
}

/// A plan, while the decisions on its skills are being added up.
struct Draft<'a> {
    state: &'a State,
    manifest: Editor<'a>,
    lock: Lock,
    choices: Choices,
    steps: Vec<PlanStep>,
    work: Work,
    blocks: Vec<Splice>,
    settings: Vec<SettingsEdit>,
    unchanged: Vec<SkillName>,
    problems: Vec<Problem>,
    refused: Vec<(PlanStep, Error)>,
    warnings: Vec<String>,
}

impl Planner<'_> {
    fn scope(&self) -> &Scope {
        self.resolver.fetcher.scope
    }

    /// Plans `goals`. One that cannot be met becomes a problem and does not stop the others.
    pub fn plan(&self, command: &str, goals: &BTreeMap<SkillName, Goal>) -> Result<Proposal> {
        let scope = self.scope();
        let (Linked { goals, needed_by, notes, .. }, decisions) = self.link_and_decide(goals);
        let wanted_hosts = goals.values().filter_map(|goal| goal.want()).flat_map(|want| &want.request.hosts);
        let locked_hosts = goals.keys().filter_map(|name| self.state.lock.get(name)).flat_map(|l| &l.request.hosts);
        let hosts: Hosts = wanted_hosts.chain(locked_hosts).copied().collect();
        let mut draft = Draft::new(
            self.state,
            self.extras.choices.as_ref().unwrap_or(&self.state.choices).clone(),
            scope.check_places(&hosts)?,
        );
        for ((name, goal), decision) in goals.iter().zip(decisions) {
            match decision {
                Ok(mut decision) => {
                    if let Some(step) = &mut decision.step {
                        step.warnings.extend(self.extras.name_clashes(scope, name, step).into_iter().map(Into::into));
                        step.needed_by = needed_by.get(name).cloned().unwrap_or_default();
                        step.warnings.extend(notes.get(name).into_iter().flatten().cloned().map(Into::into));
                    }
                    draft.take(name, goal.want(), decision);
                }
                Err(error) => draft.refuse(name, goal.want(), error),
            }
        }
        let Draft {
            manifest,
            lock,
            choices,
            steps,
            mut work,
            blocks,
            mut settings,
            unchanged,
            problems,
            refused,
            mut warnings,
            ..
        } = draft;
        work.moves.extend(splice(scope, self.state, &blocks, &mut warnings)?);
        work.moves.extend(self.extras.moves(scope, &steps, &mut settings)?);
        work.moves.extend(edit_settings(scope, settings)?);
        work.vacated = vacated(scope, work.vacated.iter());
        work.moves.extend(self.file_moves(manifest, &lock)?);
        let file = &self.state.choices_file;
        let after = (choices != self.state.choices).then(|| choices.written_to(file));
        work.moves.extend(after.map(|after| Move {
            skill: None,
            path: Choices::path(scope),
            before: file.item.clone(),
            after,
        }));
        warnings.extend(self.state.manifest.secret_warning());
        warnings.extend(crowding(&steps, &hosts, &lock));
        warnings.extend(case_twins(scope, &steps)?);
        warnings.extend(namesakes(&steps, &lock));
        let mut said = BTreeSet::new();
        warnings.retain(|warning| said.insert(warning.clone()));

        let mut proposal = Proposal::seal(scope, command, steps, work);
        proposal.refused = refused;
        proposal.plan.unchanged = unchanged;
        proposal.plan.problems = problems;
        proposal.plan.warnings = warnings.into_iter().map(Into::into).collect();
        Ok(proposal)
    }

    /// A package and what it needs go together, so each failure among those means linking again without it.
    fn link_and_decide<'g>(&self, goals: &'g BTreeMap<SkillName, Goal>) -> (Linked<'g>, Vec<Result<SkillDecision>>) {
        let mut failed = self.barred.clone();
        loop {
            let mut linked = self.linker.link(goals, &failed, self.policy);
            Patcher { state: self.state, resolver: self.resolver, options: self.policy }.patch_all(&mut linked);
            let decisions = self.decide(&linked);
            let known = failed.len();
            for (name, decision) in linked.goals.keys().zip(&decisions).filter(|(name, _)| linked.tied.contains(name)) {
                if let Err(error) = decision {
                    failed.entry(name.clone()).or_insert_with(|| error.clone());
                }
            }
            if failed.len() == known {
                return (linked, decisions);
            }
        }
    }

    /// The decision on each of the goals, in their order.
    fn decide(&self, Linked { goals, refused, lacking, .. }: &Linked<'_>) -> Vec<Result<SkillDecision>> {
        let case = |(name, goal)| refused.get(name).cloned().map_or_else(|| self.case(name, goal), Err);
        let mut cases: Vec<Result<Case>> = goals.par_iter().map(|(name, goal)| (name, &**goal)).map(case).collect();
        self.fetch_missing_bases(&mut cases);
        let mut decisions: Vec<Result<SkillDecision>> = cases.into_par_iter().map(|case| case?.decide()).collect();

        let mut taken = BTreeMap::<PathBuf, &SkillName>::new();
        for (name, outcome) in goals.keys().zip(&mut decisions) {
            let Ok(decision @ SkillDecision { step: Some(_), .. }) = outcome else { continue };
            let mut rivals =
                decision.moves.iter().filter_map(|one| Some((taken.insert(one.path.clone(), name)?, &one.path)));
            let clash = rivals
                .next()
                .map(|(other, path)| err!(NameTaken, "`{other}` is to have {} too", self.scope().show(path)));
            if let Some(error) = lacking.get(name).cloned().or(clash) {
                *outcome = Err(error);
            }
        }
        let failed = goals.keys().zip(&decisions).filter_map(|(name, decision)| decision.is_err().then_some(name));
        let failed = BTreeSet::from_iter(failed);
        for (goal, decision) in goals.values().zip(&mut decisions) {
            if let Goal::Yield(successors) = &**goal
                && let Some(successor) = successors.iter().find(|successor| failed.contains(successor))
            {
                *decision = Err(err!(Renamed, "it stays, since `{successor}` cannot take its place"));
            }
        }
        decisions
    }

    fn case<'a>(&'a self, name: &'a SkillName, goal: &'a Goal) -> Result<Case<'a>> {
        let state = self.state;
        let want = goal.want();
        let inherited = want.and_then(|want| want.inherited.as_ref());
        let is_routed = want.is_some_and(|want| want.request.routed);
        let record = match inherited {
            Some(Inherited { folders, links, base, .. }) => Some(InstallRecord {
                folders: folders.clone(),
                links: links.clone(),
                // Links alone lead to their author's folder. With no layout to claim them, this does.
                in_place: links.first().filter(|_| folders.is_empty() && is_routed).map(|link| crate::real_path(link)),
                ..InstallRecord::of(base.digest())
            }),
            None => state.records.get(name).cloned(),
        };
        let request = want.map(|want| &want.request);
        let store = self.resolver.store;
        if let Some(want) = want.filter(|want| want.request.enabled) {
            let own = skillhold_model::RelPath::new(name.as_str())?;
            skillhold_store::require_writable_names(want.package.installed.files.keys())?;
            skillhold_store::require_writable_names([&own].into_iter())?;
        }
        let layout = want.map(|want| self.scope().layout(name, &want.request, &want.package.pin)).unwrap_or_default();
        let scan = DiskScan::take(self.scope(), state, store, name, layout, record.as_ref(), Item::read)?;
        // Edits that have outlived their entry belong to that source's skill, not to another of that name.
        let is_same = |held: &&InstallRecord| {
            want.is_some_and(|want| {
                !want.afresh && (state.lock.contains_key(name) || held.source == want.request.source.to_string())
            })
        };
        let parked = record.as_ref().filter(is_same).and_then(|record| record.parked);
        let needs_base = parked.is_some() || scan.has(PathState::Edited) || scan.has(PathState::Unproven);
        let known = inherited.map(|inherited| &inherited.base).or(want.map(|want| &want.package.installed));
        let base = match scan.base.filter(|_| needs_base) {
            Some(base) if known.is_some_and(|known| known.digest() == base) => known.cloned(),
            Some(base) => store.get(base)?,
            None => None,
        };
        // Once edits are in the patch, only what is left of them counts.
        let base = match want.map(|want| &want.patch) {
            Some(PatchGoal::Save { edited, .. }) => Some(Arc::clone(edited)),
            _ => base,
        };
        let mut build_bases = BTreeMap::new();
        for (path, base) in scan.builds.iter().filter(|_| needs_base) {
            let known = want.map(|want| want.package.copy_at(path)).filter(|known| known.digest() == *base);
            build_bases.extend(store.get(*base)?.or(known.cloned()).map(|folder| (path.clone(), folder)));
        }
        let parked = parked.map(|parked| store.require(parked)).transpose()?;
        let export_targets = ExportTarget::scan(self.scope(), state, name, request)?;
        let lacks_base = needs_base && base.is_none();
        Ok(Case {
            scope: self.scope(),
            state,
            store,
            options: self.policy,
            name,
            goal,
            scan,
            export_targets,
            record,
            parked,
            lacks_base,
            base,
            build_bases,
        })
    }

    /// In a fresh clone, the base of committed edits is only in the source.
    fn fetch_missing_bases(&self, cases: &mut [Result<Case>]) {
        let lacking = cases.iter().flatten().filter(|case| case.lacks_base);
        let entries: Vec<_> = lacking.filter_map(|case| self.state.lock.get_key_value(case.name)).collect();
        let fetched = self.resolver.locked(&entries);
        for case in cases.iter_mut().flatten().filter(|case| case.lacks_base) {
            let copy =
                fetched.get(case.name).and_then(|package| self.state.with_patch(package.as_ref().or_log()?).or_log());
            case.base = copy.filter(|copy| Some(copy.digest()) == case.scan.base);
        }
    }

    fn file_moves(&self, editor: Editor<'_>, lock: &Lock) -> Result<Vec<Move>> {
        let state = self.state;
        let PlanOptions { keep_manifest, keep_lock, .. } = self.policy;
        let differs = |((name, new), (old_name, old)): ((_, &LockEntry), (_, &LockEntry))| {
            name != old_name || (new != old && lockfile::render_block(name, new) != lockfile::render_block(name, old))
        };
        let is_outdated = || {
            lock.len() != state.lock.len()
                || lock.iter().zip(&state.lock).any(differs)
                || lockfile::may_hold_secret(&state.lock)
        };
        let (manifest_text, lock_text) = rayon::join(
            || if keep_manifest { Ok(None) } else { editor.finish(&state.manifest_file) },
            || (!keep_lock && is_outdated()).then(|| lockfile::render(lock)),
        );
        let files = [(LOCK, &state.lock_file, lock_text), (MANIFEST, &state.manifest_file, manifest_text?)];
        let moves = files.into_iter().filter_map(|(name, file, text)| {
            let after = file.with_text(&text?);
            Some(Move { skill: None, path: self.scope().file(name), before: file.item.clone(), after })
        });
        Ok(moves.filter(Move::changes).collect())
    }
}

impl<'a> Draft<'a> {
    fn new(state: &'a State, choices: Choices, warnings: Vec<String>) -> Self {
        let manifest = Editor::new(&state.manifest);
        let lock = state.lock.clone();
        let (steps, work, blocks, settings, unchanged, problems, refused) = Default::default();
        Self { state, manifest, lock, choices, steps, work, blocks, settings, unchanged, problems, refused, warnings }
    }

    fn take(&mut self, name: &'a SkillName, want: Option<&'a WantedSkill>, decision: SkillDecision) {
        let SkillDecision { step, moves, keep, record, notices, exports, owned } = decision;
        let Some(step) = step else {
            self.unchanged.push(name.clone());
            self.warnings.extend(notices);
            return;
        };
        if let Some(want) = want.filter(|want| !want.request.is_dependency) {
            self.choices.follow(name, &want.request);
        }
        self.manifest.set(name, want.map(|want| &want.request));
        match want {
            Some(want) => {
                self.lock.insert(name.clone(), want.locked(&exports.digests, &owned.entries, self.state.lock.get(name)))
            }
            None => self.lock.remove(name),
        };
        let before = self.state.records.get(name).cloned();
        self.work.transfers.push(RecordChange { skill: name.clone(), before, after: record });
        self.work.moves.extend(moves);
        self.work.keep.extend(keep);
        self.work.calls.extend(exports.calls);
        self.blocks.extend(exports.blocks);
        self.settings.extend(owned.edits);
        self.work.vacated.extend(owned.emptied);
        self.steps.push(step);
    }

    fn refuse(&mut self, name: &SkillName, want: Option<&WantedSkill>, error: Error) {
        self.refused.extend(want.map(|want| (want.step(PlanAction::Install, name), error.clone())));
        let paths = Vec::from_iter(want.map(|want| want.package.pin.path.clone()));
        self.problems.push(Problem { paths, ..Problem::with(name, error) });
    }
}

/// A warning for each host that `steps` leave with more skills than it tells its model about.
fn crowding(steps: &[PlanStep], hosts: &Hosts, lock: &Lock) -> Vec<String> {
    let grows = steps.iter().any(|step| {
        !step.routed && matches!(step.action, PlanAction::Install | PlanAction::Enable | PlanAction::Unroute)
    });
    let warnings = hosts.iter().filter(|_| grows).filter_map(|host| {
        let serves = |locked: &&LockEntry| locked.request.is_in_folders() && locked.request.hosts.contains(host);
        limits::crowding(*host, lock.values().filter(serves).count())
    });
    warnings.collect()
}

/// A warning for each neighbour whose name differs from a new skill's only by letter case.
fn case_twins(scope: &Scope, steps: &[PlanStep]) -> Result<Vec<String>> {
    let new = steps.iter().filter(|step| step.action == PlanAction::Install && !step.routed);
    let new = BTreeMap::from_iter(new.map(|step| (step.name.as_str(), step)));
    let folders: BTreeSet<_> =
        new.values().flat_map(|step| &step.hosts).flat_map(|host| scope.folders(*host)).collect();
    let mut warnings = Vec::new();
    for folder in folders {
        for entry in disk::if_present(fs_err::read_dir(folder))?.into_iter().flatten() {
            let twin = entry?.file_name().to_string_lossy().into_owned();
            if let Some(step) = new.get(twin.to_lowercase().as_str()).filter(|step| step.name != twin) {
                let twin = scope.show(&folder.join(twin));
                let name = &step.name;
                warnings.push(format!(
                    "{twin} differs from `{name}` only by letter case; on macOS and Windows they collide"
                ));
            }
        }
    }
    warnings.sort();
    Ok(warnings)
}

/// A warning for each host that `steps` leave with two skills of one name, since it puts no plugin's name before them.
fn namesakes(steps: &[PlanStep], lock: &Lock) -> Vec<String> {
    let mut holders = BTreeMap::<(Host, &str), Vec<&str>>::new();
    let has_plugins = lock.values().any(|locked| locked.request.plugin().is_some());
    for (name, LockEntry { request, pin, .. }) in
        lock.iter().filter(|(_, one)| has_plugins && one.request.is_in_folders())
    {
        let parts = pin.skill_parts().map(String::as_str);
        for skill in parts.chain(request.plugin().is_none().then_some(name.as_str())) {
            let hosts =
                request.hosts.iter().filter(|host| Dialect::of(**host).is_some_and(|one| !one.has_namespaces()));
            hosts.for_each(|host| holders.entry((*host, skill)).or_default().push(name.as_str()));
        }
    }
    let is_new = |name: &&str| steps.iter().any(|step| step.name == *name && step.action != PlanAction::Remove);
    let clashes = holders.into_iter().filter(|(_, names)| names.len() > 1 && names.iter().any(is_new));
    clashes
        .map(|((host, skill), names)| {
            format!("{} loads only one `{skill}`, of those in {}", host.name(), some_of(names, 4))
        })
        .collect()
}
