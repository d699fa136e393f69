//! Decides what to do about one skill, from what is wanted and what was found.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_model::{Code, Digest, Error, Result, SkillName, SkillPart};
use skillhold_store::{Folder, Holding, Item};

use super::edits::Carried;
use super::exports::Exports;
use super::{Action, Edits, Goal, Move, Mutation, Planner, Step, Want, Warning};
use crate::hosts::habits;
use crate::succession::fate;
use crate::survey::Proof;
use crate::{Location, Outlet, Package, Scope, Spot, State, Survey, Tenure};

/// All that is known about one skill.
pub(super) struct Case<'a> {
    pub name: &'a SkillName,
    pub goal: &'a Goal,
    pub survey: Survey,
    pub outlets: Vec<Outlet>,
    pub holding: Option<Holding>,
    /// The copy that any edits started from, if it is needed and could be had.
    pub base: Option<Arc<Folder>>,
    pub lacks_base: bool,
    /// The edited copy that was put away when the skill lost its folders.
    pub parked: Option<Arc<Folder>>,
}

#[derive(Default)]
pub(super) struct Decision {
    /// `None` when the skill is already as it should be.
    pub step: Option<Step>,
    pub moves: Vec<Move>,
    pub keep: Vec<Arc<Folder>>,
    pub holding: Option<Holding>,
    /// What the user should know even though nothing changes.
    pub notices: Vec<String>,
    pub exports: Exports,
}

impl Case<'_> {
    pub(super) fn decide(mut self, planner: &Planner<'_>) -> Result<Decision> {
        self.settle_tenures(planner.state)?;
        match self.goal.want() {
            Some(want) => self.have(want, planner),
            None => self.remove(planner),
        }
    }

    fn settle_tenures(&mut self, state: &State) -> Result<()> {
        let (want, locked) = (self.goal.want(), state.lock.get(self.name));
        let is_inherited = want.is_some_and(|want| want.inherited.is_some());
        let is_claimed = locked.is_some() || state.manifest.skills.contains_key(self.name) || is_inherited;
        let new = want.map(|want| &*want.package.installed);
        let unverified = locked.map(|locked| &locked.pin).filter(|pin| pin.unverified && !is_inherited);
        let is_all_edits = unverified.zip(new).is_some_and(|(pin, new)| new.digest() != pin.installed());
        if is_all_edits {
            self.base = None;
        }
        self.survey.settle(&Proof { base: self.base.as_deref(), new, is_claimed, is_all_edits })
    }

    fn remove(&self, planner: &Planner<'_>) -> Result<Decision> {
        let (scope, locked) = (planner.scope(), planner.state.lock.get(self.name));
        let is_release = matches!(self.goal, Goal::Release | Goal::Yield(_));
        let parked = self.holding.clone().filter(|holding| holding.parked.is_some());
        if is_release && parked.is_some() && locked.is_none() {
            return Ok(Decision::default());
        }
        let edited = self.survey.has(Tenure::Edited) || self.ours().any(|(_, folder)| folder.holds_repository());
        let stays = edited && is_release;
        let mut step = Step {
            source: locked.map(|locked| locked.request.source.clone()),
            previous_digest: self.previous_digest(planner),
            hosts: locked.map(|locked| locked.request.hosts.clone()).unwrap_or_default(),
            ..Step::new(Action::Remove, self.name.as_str())
        };
        if let Goal::Yield(heirs) = self.goal {
            step.warnings.push(format!("its source {}", fate(heirs)).into());
        }
        let mut moves = Vec::new();
        for spot in self.survey.spots.iter().filter(|spot| !stays && !spot.item.is_absent()) {
            if spot.tenure == Tenure::Foreign && !planner.policy.replace {
                step.warnings.push(left_alone(&scope.show(&spot.path)));
                continue;
            }
            step.displaces.extend((spot.tenure == Tenure::Foreign).then(|| scope.show(&spot.path)));
            step.files = step.files.max(spot.item.as_folder().map_or(0, |folder| folder.files.len()));
            moves.push(self.moving(spot, Item::Absent));
        }
        if stays {
            step.edits = Some(Edits::Kept);
            step.warnings.push("it has local edits, so its files stay and are yours to delete".to_owned().into());
        } else if edited || parked.is_some() {
            step.edits = Some(if is_release { Edits::Parked } else { Edits::Displaced });
        }
        step.mutations = moves.iter().map(|one| one.describe(scope)).collect();
        step.mutations.extend(Mutation::behind_router(self.name, [self.behind_router(planner), None]));
        let mut exports = self.export(planner, &mut step)?;
        moves.append(&mut exports.moves);
        let holding = parked.filter(|_| is_release).map(|holding| Holding { routed: false, ..holding });
        Ok(Decision { step: Some(step), moves, holding, exports, ..Decision::default() })
    }

    fn have(&self, want: &Want, planner: &Planner<'_>) -> Result<Decision> {
        let (scope, layout, package) = (planner.scope(), &self.survey.layout, &want.package);
        let mut step = want.step(Action::Install, self.name);
        self.check_origin(want, scope)?;
        self.check_foreign(planner, &mut step)?;

        let Carried { folders, parked, edits } =
            self.carry_edits(want, planner.policy.winner, scope, &mut step.warnings)?;
        let mut moves = self.moves_to(&folders);
        step.mutations = moves.iter().map(|one| one.describe(scope)).collect();
        step.edits = edits;
        let mut exports = self.export(planner, &mut step)?;
        moves.append(&mut exports.moves);
        let holding = self.holding_after(want, parked.as_deref(), &exports, scope);
        // What the store has lost, the router has lost.
        let served = self.behind_router(planner).filter(|_| !(step.routed && package.missing_from_store));
        step.mutations.extend(Mutation::behind_router(self.name, [served, holding.behind_router()]));
        step.served = step.routed.then(|| parked.as_ref().unwrap_or(&package.installed).digest());
        step.previous_digest = self.previous_digest(planner);
        let Some(action) = self.action(want, &holding, &exports, !step.mutations.is_empty(), planner) else {
            let edits = step.edits.map(|_| format!("{} has local edits, which stay", self.name));
            return Ok(Decision { notices: edits.into_iter().chain(exports.notices).collect(), ..Decision::default() });
        };

        step.action = action;
        step.files = self.changed_files(&step, folders.first(), package);
        step.folders = layout.folders.iter().cloned().zip(folders.iter().map(|folder| folder.digest())).collect();
        step.warnings.extend(exports.notices.drain(..).map(Warning::from));
        step.warnings.extend(Self::parking_warnings(&step, parked.as_deref()));
        if action != Action::Record && want.request.enabled {
            step.repairs = package.repairs.iter().map(ToString::to_string).collect();
            step.warnings.extend(self.host_warnings(want, &moves, scope));
        }
        let keep =
            [&package.source, &package.installed].into_iter().chain(&parked).chain(&exports.keep).cloned().collect();
        Ok(Decision { step: Some(step), moves, keep, holding: Some(holding), notices: Vec::new(), exports })
    }

    /// What this machine holds once it has the skill as `want` says.
    fn holding_after(&self, want: &Want, parked: Option<&Folder>, exports: &Exports, scope: &Scope) -> Holding {
        let (Want { request, package, .. }, layout) = (want, &self.survey.layout);
        let source = request.source.to_string();
        let is_same = |held: &&Holding| held.digest == package.pin.digest && held.source == source;
        Holding {
            origin: package.origin.clone().or_else(|| self.holding.as_ref().filter(is_same)?.origin.clone()),
            source,
            commit: package.pin.commit.as_ref().map(ToString::to_string),
            digest: package.pin.digest,
            base: package.installed.digest(),
            folders: layout.folders.iter().map(|path| scope.shorten(path)).collect(),
            links: layout.links.iter().map(|(path, _)| scope.shorten(path)).collect(),
            parked: parked.map(Folder::address),
            disabled: !request.enabled,
            routed: request.is_behind_router(),
            exports: exports.held.clone(),
        }
    }

    /// How many files `step` adds, changes or deletes. `placed` is its first real folder, if it has one.
    fn changed_files(&self, step: &Step, placed: Option<&Arc<Folder>>, package: &Package) -> usize {
        let nothing = Arc::default();
        let new = match step.action {
            Action::Install => placed.unwrap_or(&package.installed),
            _ if step.routed => return 0,
            _ => placed.unwrap_or(&nothing),
        };
        self.ours().next().map_or(&nothing, |(_, old)| old).differences(new).len()
    }

    /// The moves that give the layout's real folders the content `folders`, and clear the rest.
    fn moves_to(&self, folders: &[Arc<Folder>]) -> Vec<Move> {
        let layout = &self.survey.layout;
        let moving = |spot: &Spot| {
            let folder = layout.folders.iter().zip(folders).find(|(path, _)| **path == spot.path);
            let after = match (folder, layout.links.iter().find(|(path, _)| *path == spot.path)) {
                (Some((_, folder)), _) => Item::Folder(Arc::clone(folder)),
                (_, Some((_, target))) => Item::Link(target.clone()),
                _ if spot.tenure == Tenure::Foreign => return None,
                _ => Item::Absent,
            };
            (after.content() != spot.item.content()).then(|| self.moving(spot, after))
        };
        self.survey.spots.iter().filter_map(moving).collect()
    }

    fn behind_router(&self, planner: &Planner<'_>) -> Option<Digest> {
        planner.state.holdings.get(self.name)?.behind_router()
    }

    /// The digest of the source tree that is in place, as far as is known.
    fn previous_digest(&self, Planner { state, .. }: &Planner<'_>) -> Option<Digest> {
        let held = state.holdings.get(self.name).map(|held| held.digest);
        held.or(state.lock.get(self.name).map(|locked| locked.pin.digest))
    }

    fn moving(&self, spot: &Spot, after: Item) -> Move {
        Move { skill: Some(self.name.clone()), path: spot.path.clone(), before: spot.item.clone(), after }
    }

    /// The real folders on disk that are copies of this skill.
    pub(super) fn ours(&self) -> impl Iterator<Item = (&Spot, &Arc<Folder>)> {
        let copies = self.survey.spots.iter().filter(|spot| matches!(spot.tenure, Tenure::Clean | Tenure::Edited));
        copies.filter_map(|spot| Some((spot, spot.item.as_folder()?)))
    }

    fn check_origin(&self, want: &Want, scope: &Scope) -> Result<()> {
        let Want { request, package: Package { pin, .. }, .. } = want;
        let (Location::Local(source), None) = (&request.source.location, &pin.commit) else { return Ok(()) };
        let is_held = |held: &Holding| {
            let has = |path: &PathBuf| held.folders.iter().chain(&held.links).any(|own| *own == scope.shorten(path));
            held.digest == pin.digest
                && held.source == request.source.to_string()
                && self.survey.layout.paths().all(has)
        };
        // This was checked when it was put in place, and following the source's links is not free.
        if want.inherited.is_none() && self.holding.as_ref().is_some_and(is_held) {
            return Ok(());
        }
        let origin = &scope.locate(&format!("{source}/{}", pin.path));
        let overlaps = |path: &Path| path.starts_with(origin) || origin.starts_with(path);
        let claimed = self.survey.spots.iter().filter(|spot| spot.tenure != Tenure::Foreign);
        let mut paths = self.survey.layout.paths().chain(claimed.map(|spot| &spot.path));
        let Some(path) = paths.find(|path| overlaps(path)) else { return Ok(()) };
        let relation = if origin.starts_with(path) { "is" } else { "contains" };
        let message = format!("its source {relation} the destination, {}", scope.show(path));
        Err(Error::new(Code::SourceIsDestination, message)
            .hint("keep the skill in a folder that no host reads, and add it from there"))
    }

    /// Refuses to displace what we did not install, unless `--replace` was given.
    fn check_foreign(&self, planner: &Planner<'_>, step: &mut Step) -> Result<()> {
        for spot in self.survey.spots.iter().filter(|spot| spot.tenure == Tenure::Foreign) {
            let path = planner.scope().show(&spot.path);
            if !self.survey.layout.holds(&spot.path) {
                step.warnings.push(left_alone(&path));
            } else if planner.policy.replace {
                step.displaces.push(path);
            } else {
                return Err(unmanaged(&path));
            }
        }
        Ok(())
    }

    /// What to call the change, if there is one.
    fn action(
        &self,
        want: &Want,
        holding: &Holding,
        exports: &Exports,
        moves: bool,
        planner: &Planner<'_>,
    ) -> Option<Action> {
        let (state, policy) = (planner.state, planner.policy);
        let (locked, held) = (state.lock.get(self.name), state.holdings.get(self.name));
        let was_enabled = held.map(|held| !held.disabled).or(locked.map(|l| l.request.enabled));

        let records = (!policy.keep_lock && locked != Some(&want.locked(&exports.digests)))
            || (!policy.keep_manifest && state.manifest.skills.get(self.name) != Some(&want.request));
        let is_newer = self.previous_digest(planner).is_some_and(|previous| previous != holding.digest);
        let is_exported = |outlet: &Outlet| matches!(outlet.tenure, Tenure::Clean | Tenure::Edited);
        let was_routed = self.behind_router(planner).is_some();
        let is_here = was_routed || self.ours().next().is_some() || self.outlets.iter().any(is_exported);
        Some(match (want.request.enabled, was_enabled) {
            _ if want.inherited.is_some() => Action::Adopt,
            (false, Some(true)) => Action::Disable,
            (true, Some(false)) => Action::Enable,
            (true, _) if moves && !is_here && (held.is_none() || locked.is_none()) => Action::Install,
            _ if is_newer && (moves || records) => Action::Update,
            (true, _) if holding.routed && !was_routed && is_here => Action::Route,
            (true, _) if was_routed && !holding.routed => Action::Unroute,
            _ if moves || held.is_some_and(|held| held.parked != holding.parked) => Action::Place,
            (true, _) if held.is_none() => Action::Adopt,
            _ if holding.routed && locked.is_some_and(|locked| locked.request.hosts != want.request.hosts) => {
                Action::Place
            }
            _ if records => Action::Record,
            _ if held != Some(holding) || want.package.missing_from_store => Action::Adopt,
            _ => return None,
        })
    }

    fn host_warnings(&self, want: &Want, moves: &[Move], scope: &Scope) -> Vec<Warning> {
        let leaving = |path: &_| moves.iter().any(|one| one.path == *path && one.after.is_absent());
        let of_host = |&host| {
            let shadows = habits::shadows(host, self.name, &self.survey.layout, scope, leaving);
            let cured = |(part, message)| match part {
                SkillPart::Name => format!("{message}; choose another with `--as`"),
                SkillPart::Description | SkillPart::Body => message,
            };
            let faults = habits::mistreatment(host, self.name.as_str(), want.package.measures);
            let messages = faults.into_iter().map(cured).chain(shadows);
            messages.map(move |message| Warning { host: Some(host), message })
        };
        let notes = want.package.notes.iter().cloned().map(Warning::from);
        notes.chain(want.request.hosts.iter().filter(|_| !want.request.routed).flat_map(of_host)).collect()
    }
}

pub(super) fn unmanaged(path: &str) -> Error {
    Error::new(Code::Unmanaged, format!("{path} exists, and Skillhold did not install it"))
        .hint("`--replace` replaces it, undoably; `add --as NAME` installs under another name")
}

pub(super) fn left_alone(path: &str) -> Warning {
    format!("leaves {path} alone, since Skillhold did not install it").into()
}
