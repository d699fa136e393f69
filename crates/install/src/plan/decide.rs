//! Decides what to do about one skill, from what is wanted and what was found.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_model::{Digest, Result, SkillPart, err};
use skillhold_store::{Folder, InstallRecord, Item};

use super::case::{Case, left_alone, unmanaged};
use super::edits::{Carried, parking_warnings};
use super::exports::Exports;
use super::owned::Owned;
use super::{EditsFate, Goal, Move, Mutation, PatchGoal, PlanAction, PlanStep, WantedSkill, Warning};
use crate::catalog::fate;
use crate::hosts::limits;
use crate::scan::Proof;
use crate::{ExportTarget, Location, Package, PathState, ScannedPath};
use skillhold_model::text::some_of;
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct SkillDecision {
    /// `None` when the skill is already as it should be.
    pub step: Option<PlanStep>,
    pub moves: Vec<Move>,
    pub keep: Vec<Arc<Folder>>,
    pub record: Option<InstallRecord>,
    /// What the user should know even though nothing changes.
    pub notices: Vec<String>,
    pub exports: Exports,
    pub owned: Owned,
}

impl Case<'_> {
    pub(super) fn decide(mut self) -> Result<SkillDecision> {
        self.settle_path_states()?;
        match self.goal.want() {
            Some(want) => self.have(want),
            None => self.remove(),
        }
    }

    fn settle_path_states(&mut self) -> Result<()> {
        let want = self.goal.want();
        let locked = self.state.lock.get(self.name);
        let is_inherited = want.is_some_and(|want| want.inherited.is_some());
        let is_claimed = locked.is_some() || self.state.manifest.skills.contains_key(self.name) || is_inherited;
        let new = want.map(|want| &*want.package.installed);
        let unverified = locked.map(|locked| &locked.pin).filter(|pin| pin.unverified && !is_inherited);
        let is_all_edits = unverified.zip(new).is_some_and(|(pin, new)| new.digest() != pin.installed());
        if is_all_edits {
            self.base = None;
        }
        let bases =
            BTreeMap::from_iter(self.scan.paths.iter().map(|one| (one.path.clone(), self.base_at(&one.path).cloned())));
        let copies =
            &|path: &Path| [bases.get(path).and_then(Option::as_deref), want.map(|want| &**want.package.copy_at(path))];
        self.scan.settle(&Proof { copies, is_claimed, is_all_edits })
    }

    fn remove(&self) -> Result<SkillDecision> {
        let locked = self.state.lock.get(self.name);
        let is_release = matches!(self.goal, Goal::Release | Goal::Yield(_));
        let parked = self.record.clone().filter(|record| record.parked.is_some());
        if is_release && parked.is_some() && locked.is_none() {
            return Ok(SkillDecision::default());
        }
        let edited = self.scan.has(PathState::Edited) || self.ours().any(|(_, folder)| folder.holds_repository());
        let stays = edited && is_release;
        let mut step = PlanStep {
            source: locked.map(|locked| locked.request.source.clone()),
            previous_digest: self.previous_digest(),
            plugin: locked.and_then(|locked| locked.request.plugin().cloned()),
            hosts: locked.map(|locked| locked.request.hosts.clone()).unwrap_or_default(),
            ..PlanStep::new(PlanAction::Remove, self.name.as_str())
        };
        if let Goal::Yield(successors) = self.goal {
            step.warnings.push(format!("its source {}", fate(successors)).into());
        }
        let mut moves = Vec::new();
        for scanned in self.scan.paths.iter().filter(|scanned| !stays && !scanned.item.is_absent()) {
            if scanned.path_state == PathState::Foreign && !self.options.replace {
                step.warnings.push(left_alone(&self.scope.show(&scanned.path)));
                continue;
            }
            step.displaces.extend((scanned.path_state == PathState::Foreign).then(|| self.scope.show(&scanned.path)));
            step.files = step.files.max(scanned.item.as_folder().map_or(0, |folder| folder.files.len()));
            moves.push(self.moving(scanned, Item::Absent));
        }
        if stays {
            step.edits = Some(EditsFate::Kept);
            step.warnings.push("it has local edits, so its files stay and are yours to delete".to_owned().into());
        } else if edited || parked.is_some() {
            step.edits = Some(if is_release { EditsFate::Parked } else { EditsFate::Displaced });
        }
        step.mutations = moves.iter().map(|one| one.describe(self.scope)).collect();
        step.mutations.extend(Mutation::behind_router(self.name, [self.behind_router(), None]));
        let mut exports = self.export(&mut step)?;
        moves.append(&mut exports.moves);
        let mut owned = self.own(&mut step)?;
        moves.append(&mut owned.moves);
        self.add_patch_moves(&mut moves, &mut owned)?;
        let record = parked.filter(|_| is_release).map(|record| InstallRecord { routed: false, ..record });
        Ok(SkillDecision { step: Some(step), moves, record, exports, owned, ..SkillDecision::default() })
    }

    fn have(&self, want: &WantedSkill) -> Result<SkillDecision> {
        let layout = &self.scan.layout;
        let package = &want.package;
        let mut step = want.step(PlanAction::Install, self.name);
        self.scope.check_chosen_folders(&want.request)?;
        self.check_origin(want)?;
        self.check_foreign(&mut step)?;

        let Carried { folders, parked, edits } = self.carry_edits(want, &mut step.warnings)?;
        let mut moves = self.moves_to(&folders);
        step.mutations = moves.iter().map(|one| one.describe(self.scope)).collect();
        step.edits = edits;
        let mut exports = self.export(&mut step)?;
        moves.append(&mut exports.moves);
        let mut owned = self.own(&mut step)?;
        moves.append(&mut owned.moves);
        self.check_personal(want, &moves, &exports, &owned)?;
        let is_repatched = self.add_patch_moves(&mut moves, &mut owned)?;
        let shared = folders.first().filter(|_| !layout.unlinked.is_empty()).map(|first| first.digest_without_litter());
        let shared = shared.filter(|digest| *digest != package.installed.digest());
        let record = InstallRecord {
            shared,
            owns: owned.entries.clone(),
            ..self.record_after(want, parked.as_deref(), &exports)
        };
        // What the store has lost, the router has lost.
        let served = self.behind_router().filter(|_| !(step.routed && package.missing_from_store));
        let is_served_in_place = served.is_some()
            && step.routed
            && record.in_place.is_some()
            && self.record.as_ref().is_some_and(|held| held.in_place == record.in_place);
        step.mutations.extend(
            Mutation::behind_router(self.name, [served, record.behind_router()]).filter(|_| !is_served_in_place),
        );
        step.served = step.routed.then(|| parked.as_ref().unwrap_or(&package.installed).digest());
        step.previous_digest = self.previous_digest();
        step.leave_release(self.state.lock.get(self.name).and_then(|locked| locked.pin.version.as_deref()));
        let Some(action) = self.action(want, &record, &exports, !step.mutations.is_empty() || is_repatched) else {
            let edits = step.edits.map(|_| format!("{} has local edits, which stay", self.name));
            let notices = edits.into_iter().chain(exports.notices).collect();
            return Ok(SkillDecision { notices, ..SkillDecision::default() });
        };

        step.action = action;
        step.files = self.changed_files(&step, folders.first(), package);
        step.folders = layout.folders.iter().cloned().zip(folders.iter().map(|folder| folder.digest())).collect();
        step.folders.extend(layout.source.clone().map(|source| (source, package.installed.digest())));
        step.warnings.extend(exports.notices.drain(..).map(Warning::from));
        step.warnings.extend(parking_warnings(&step, parked.as_deref()));
        if action != PlanAction::Record && want.request.enabled {
            step.repairs = package.listed_repairs();
            step.warnings.extend(self.host_warnings(want, &moves));
        }
        let keep = [&package.source, &package.installed].into_iter().chain(package.placed.builds.values());
        let keep = keep.chain(&parked).chain(&exports.keep).cloned().collect();
        Ok(SkillDecision { step: Some(step), moves, keep, record: Some(record), notices: Vec::new(), exports, owned })
    }

    /// What this machine holds once it has the skill as `want` says.
    fn record_after(&self, want: &WantedSkill, parked: Option<&Folder>, exports: &Exports) -> InstallRecord {
        let WantedSkill { request, package, .. } = want;
        let layout = &self.scan.layout;
        let source = request.source.to_string();
        let base = package.installed.digest();
        let is_same = |held: &&InstallRecord| held.digest == package.pin.digest && held.source == source;
        InstallRecord {
            origin: package.origin.clone().or_else(|| self.record.as_ref().filter(is_same)?.origin.clone()),
            source,
            commit: package.pin.commit.as_ref().map(ToString::to_string),
            digest: package.pin.digest,
            base,
            folders: layout.folders.iter().map(|path| self.scope.shorten(path)).collect(),
            links: layout.links.iter().map(|(path, _)| self.scope.shorten(path)).collect(),
            patch: package.pin.patch,
            is_as_adopted: base != package.pin.installed(),
            in_place: self.in_place(want).map(|folder| self.scope.shorten(&folder)),
            shared: None,
            parked: parked.map(Folder::address),
            disabled: !request.enabled,
            routed: request.is_behind_router(),
            exports: exports.held.clone(),
            builds: package
                .placed
                .builds
                .iter()
                .map(|(path, build)| (self.scope.shorten(path), build.digest()))
                .collect(),
            reaches: package.pin.reached().into_iter().cloned().collect(),
            owns: Vec::new(),
        }
    }

    /// How many files `step` adds, changes or deletes. `placed` is its first real folder, if it has one.
    fn changed_files(&self, step: &PlanStep, placed: Option<&Arc<Folder>>, package: &Package) -> usize {
        let nothing = Arc::default();
        let new = match step.action {
            PlanAction::Install => placed.unwrap_or(&package.installed),
            _ if step.routed || self.scan.layout.source.is_some() => return 0,
            _ => placed.unwrap_or(&nothing),
        };
        self.ours().next().map_or(&nothing, |(_, old)| old).differences(new).len()
    }

    /// The moves that give the layout's real folders the content `folders`, and clear the rest.
    fn moves_to(&self, folders: &[Arc<Folder>]) -> Vec<Move> {
        let layout = &self.scan.layout;
        let moving = |scanned: &ScannedPath| {
            let folder = layout.folders.iter().zip(folders).find(|(path, _)| **path == scanned.path);
            let after = match (folder, layout.links.iter().find(|(path, _)| *path == scanned.path)) {
                (Some((_, folder)), _) => Item::Folder(Arc::clone(folder)),
                (_, Some((_, target))) => Item::Link(target.clone()),
                _ if scanned.path_state == PathState::Foreign => return None,
                _ => Item::Absent,
            };
            (after.content() != scanned.item.content()).then(|| self.moving(scanned, after))
        };
        self.scan.paths.iter().filter_map(moving).collect()
    }

    fn behind_router(&self) -> Option<Digest> {
        self.state.records.get(self.name)?.behind_router()
    }

    /// The digest of the source tree that is in place, as far as is known.
    fn previous_digest(&self) -> Option<Digest> {
        let held = self.state.records.get(self.name).map(|held| held.digest);
        held.or(self.state.lock.get(self.name).map(|locked| locked.pin.digest))
    }

    fn moving(&self, scanned: &ScannedPath, after: Item) -> Move {
        Move { skill: Some(self.name.clone()), path: scanned.path.clone(), before: scanned.on_disk.clone(), after }
    }

    fn check_origin(&self, want: &WantedSkill) -> Result<()> {
        let WantedSkill { request, package: Package { pin, .. }, .. } = want;
        let (Location::Local(source), None, None) = (&request.source.location, &pin.commit, &pin.from) else {
            return Ok(());
        };
        let is_held = |held: &InstallRecord| {
            let has =
                |path: &PathBuf| held.folders.iter().chain(&held.links).any(|own| *own == self.scope.shorten(path));
            held.digest == pin.digest && held.source == request.source.to_string() && self.scan.layout.paths().all(has)
        };
        // This was checked when it was put in place, and following the source's links is not free.
        if want.inherited.is_none() && self.record.as_ref().is_some_and(is_held) {
            return Ok(());
        }
        let origin = &self.scope.locate(&format!("{source}/{}", pin.path));
        let overlaps = |path: &Path| path.starts_with(origin) || origin.starts_with(path);
        let claimed = self.scan.paths.iter().filter(|scanned| scanned.path_state != PathState::Foreign);
        let mut paths = self.scan.layout.paths().chain(claimed.map(|scanned| &scanned.path));
        let Some(path) = paths.find(|path| overlaps(path)) else { return Ok(()) };
        let relation = if origin.starts_with(path) { "is" } else { "contains" };
        Err(err!(SourceIsDestination, "its source {relation} the destination, {}", self.scope.show(path))
            .hint("keep the skill in a folder that no host reads, and add it from there"))
    }

    /// Returns whether the patch changes.
    fn add_patch_moves(&self, moves: &mut Vec<Move>, owned: &mut Owned) -> Result<bool> {
        let own = self.patch_moves()?;
        owned.emptied.extend(own.iter().filter(|one| one.after.is_absent()).map(|one| one.path.clone()));
        let changes = !own.is_empty();
        moves.extend(own);
        Ok(changes)
    }

    /// One developer's choice changes no file that git tracks.
    fn check_personal(&self, want: &WantedSkill, moves: &[Move], exports: &Exports, owned: &Owned) -> Result<()> {
        let paths = moves.iter().map(|one| &one.path).chain(owned.edits.iter().map(|(path, ..)| path));
        let mut paths = paths.chain(exports.blocks.iter().map(|(path, ..)| path)).filter(|_| want.request.is_personal);
        let Some(path) = paths.find(|path| crate::git::tracks(path) == Ok(true)) else { return Ok(()) };
        let state = if want.request.enabled { "on" } else { "off" };
        Err(err!(Unmanaged, "git tracks {}, so it cannot be {state} for you alone", self.scope.show(path))
            .hint("change it for the team; or stop committing that, which `skillhold sync --gitignore` helps with"))
    }

    /// Refuses to displace what we did not install, unless `--replace` was given.
    fn check_foreign(&self, step: &mut PlanStep) -> Result<()> {
        for scanned in self.scan.paths.iter().filter(|scanned| scanned.path_state == PathState::Foreign) {
            let path = self.scope.show(&scanned.path);
            if !self.scan.layout.holds(&scanned.path) {
                step.warnings.push(left_alone(&path));
            } else if self.options.replace {
                step.displaces.push(path);
            } else {
                return Err(unmanaged(&path));
            }
        }
        Ok(())
    }

    /// What to call the change, if there is one.
    fn action(&self, want: &WantedSkill, record: &InstallRecord, exports: &Exports, moves: bool) -> Option<PlanAction> {
        let locked = self.state.lock.get(self.name);
        let held = self.state.records.get(self.name);
        let was_enabled = held.map(|held| !held.disabled).or(locked.map(|l| l.request.enabled));

        let records = (!self.options.keep_lock && locked != Some(&want.locked(&exports.digests, &record.owns, locked)))
            || (!self.options.keep_manifest
                && self.state.manifest.skills.get(self.name)
                    != Some(&want.request).filter(|request| !request.is_dependency));
        let is_newer = self.previous_digest().is_some_and(|previous| previous != record.digest)
            || held.is_some_and(|held| held.patch != record.patch);
        let is_exported = |export: &ExportTarget| matches!(export.path_state, PathState::Clean | PathState::Edited);
        let was_routed = self.behind_router().is_some();
        let is_here = was_routed
            || self.ours().next().is_some()
            || (record.in_place.is_some() && self.scan.has(PathState::Linked))
            || self.export_targets.iter().any(is_exported);
        Some(match (want.request.enabled, was_enabled) {
            _ if want.inherited.is_some() => PlanAction::Adopt,
            _ if !matches!(want.patch, PatchGoal::Keep) && (moves || records) => PlanAction::Patch,
            (false, Some(true)) => PlanAction::Disable,
            (true, Some(false)) => PlanAction::Enable,
            (true, _) if moves && !is_here && (held.is_none() || locked.is_none()) => PlanAction::Install,
            _ if is_newer && (moves || records) => PlanAction::Update,
            (true, _) if record.routed && !was_routed && is_here => PlanAction::Route,
            (true, _) if was_routed && !record.routed => PlanAction::Unroute,
            _ if moves || held.is_some_and(|held| held.parked != record.parked) => PlanAction::Place,
            (true, _) if held.is_none() => PlanAction::Adopt,
            _ if record.routed && locked.is_some_and(|locked| locked.request.hosts != want.request.hosts) => {
                PlanAction::Place
            }
            _ if records => PlanAction::Record,
            _ if held != Some(record) || want.package.missing_from_store => PlanAction::Adopt,
            _ => return None,
        })
    }

    fn host_warnings(&self, want: &WantedSkill, moves: &[Move]) -> Vec<Warning> {
        let leaving = |path: &_| moves.iter().any(|one| one.path == *path && one.after.is_absent());
        let of_host = |&host| {
            let shadows = self.scope.shadows(host, self.name, &self.scan.layout, leaving);
            let with_fix = |(part, message)| match part {
                SkillPart::Name => format!("{message}; choose another with `--as`"),
                SkillPart::Description | SkillPart::Body => message,
            };
            let faults = limits::mistreatment(host, self.name.as_str(), want.package.sizes);
            let messages = faults.into_iter().map(with_fix).chain(shadows);
            messages.map(move |message| Warning { host: Some(host), message })
        };
        let dead = dead_paths(want);
        let notes = want.package.notes.iter().cloned().chain(dead).map(Warning::from);
        notes
            .chain(
                want.request
                    .hosts
                    .iter()
                    .filter(|_| !want.request.routed && want.request.plugin().is_none())
                    .flat_map(of_host),
            )
            .collect()
    }
}

/// A warning if some of what the skill points at cannot come along.
fn dead_paths(WantedSkill { request, package, .. }: &WantedSkill) -> Option<String> {
    let references = package.pin.all_references().find(|references| !references.dead.is_empty())?;
    let fix = match (&references.plugin, &request.source.location) {
        (Some(plugin), _) => format!("; `--plugin {plugin}` installs it with all of its plugin"),
        (None, Location::Local(_)) => "; add it with `-s` from a folder that holds those too".to_owned(),
        (None, Location::Git(_) | Location::Web(_) | Location::Registry(_)) => String::new(),
    };
    Some(format!("what it points at cannot come along, so these lead nowhere: {}{fix}", some_of(&references.dead, 4)))
}
