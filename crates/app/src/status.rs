//! `status`: where the manifest, the lock and the folders disagree. It asks no source.

use rayon::prelude::*;
use serde::Serialize;
use skillhold_install::{Locked, Outlet, Place, State, Survey, Tenure};
use skillhold_model::{Result, SkillName};
use skillhold_store::{Holding, Item};

use crate::{App, FileChange};

/// The most pressing thing to say of a skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Ok,
    Disabled,
    Edited,
    /// The files or the links are not those of the lock, though nobody edited them.
    Stale,
    Missing,
    /// Something that we did not install is where the skill should be.
    Obstructed,
    /// The manifest asks for something that the lock does not have.
    Unlocked,
    /// The manifest no longer has it.
    Orphaned,
}

impl Condition {
    pub fn is_drift(self) -> bool {
        self > Self::Disabled
    }
}

#[derive(Debug, Serialize)]
pub struct SkillStatus {
    pub name: SkillName,
    pub state: Condition,
    /// The folders, links and exports that are not as they should be.
    pub paths: Vec<String>,
    /// The edits, where the copy that they started from is in the store.
    pub files: Vec<FileChange>,
}

impl SkillStatus {
    fn note(&mut self, condition: Condition, path: String) {
        self.state = self.state.max(condition);
        self.paths.push(path);
    }
}

impl App<'_> {
    pub fn status(&self, names: &[String]) -> Result<Vec<SkillStatus>> {
        self.look(|state| state.select(names)?.into_par_iter().map(|name| self.status_of(name, &state)).collect())
    }

    pub(crate) fn status_of(&self, name: &SkillName, state: &State) -> Result<SkillStatus> {
        let mut status = SkillStatus { name: name.clone(), state: Condition::Ok, paths: Vec::new(), files: Vec::new() };
        let parked = state.holdings.get(name).is_some_and(|held| held.parked.is_some());
        let locked @ Locked { request, .. } = match (state.wanted(name), state.lock.get(name)) {
            (Some(wanted), Some(locked)) if wanted == locked.request => locked,
            (Some(_), _) => return Ok(SkillStatus { state: Condition::Unlocked, ..status }),
            // Its edits wait for a branch of the project that has it.
            (None, None) if parked => return Ok(SkillStatus { state: Condition::Disabled, ..status }),
            (None, _) => return Ok(SkillStatus { state: Condition::Orphaned, ..status }),
        };
        if !request.enabled {
            status.state = Condition::Disabled;
        } else if request.routed {
            self.note_routed(&mut status, state)?;
        } else if parked && request.hosts.iter().any(|host| host.target().is_none()) {
            status.state = Condition::Stale;
        }
        self.note_folders(&mut status, locked, state)?;
        self.note_exports(&mut status, locked, state)?;
        status.files.sort_by(|a, b| a.path.cmp(&b.path));
        status.files.dedup();
        Ok(status)
    }

    /// Compares what the router serves with the lock.
    fn note_routed(&self, status: &mut SkillStatus, state: &State) -> Result<()> {
        let held = state.holdings.get(&status.name);
        let served = held.and_then(Holding::behind_router).map(|address| self.store.get(address)).transpose()?;
        let condition = match (held, served.flatten()) {
            (Some(_), Some(_)) if state.holding_as_locked(&status.name).is_none() => Condition::Stale,
            (Some(held), Some(served)) if served.digest_without_litter() != held.base => {
                let base = self.store.require(held.base)?;
                status.files.extend(base.differences(&served).iter().map(FileChange::from));
                Condition::Edited
            }
            (_, Some(_)) => return Ok(()),
            (_, None) => Condition::Missing,
        };
        status.note(condition, status.name.uri());
        Ok(())
    }

    fn note_folders(
        &self,
        status: &mut SkillStatus,
        Locked { request, pin, .. }: &Locked,
        state: &State,
    ) -> Result<()> {
        let (name, holding) = (&status.name, state.holdings.get(&status.name));
        let survey = Survey::take(&self.scope, state, name, Some(request), holding, Item::read_without_litter)?;
        let held = state.holding_as_locked(name);
        // A newer repair of the locked source is as good as the one that the lock records.
        let current = [Some(pin.installed()), held.map(|held| held.base)];
        for spot in &survey.spots {
            let (layout, folder) = (&survey.layout, spot.item.as_folder());
            let is_current = || folder.is_some_and(|folder| current.contains(&Some(folder.digest())));
            let condition = match spot.tenure {
                Tenure::Vacant | Tenure::Foreign if !layout.holds(&spot.path) => continue,
                Tenure::Clean if layout.folders.contains(&spot.path) && is_current() => continue,
                Tenure::Linked if layout.links.iter().any(|(path, _)| *path == spot.path) => continue,
                Tenure::Vacant => Condition::Missing,
                Tenure::Foreign => Condition::Obstructed,
                Tenure::Clean | Tenure::Linked => Condition::Stale,
                Tenure::Edited | Tenure::Unproven if !current.contains(&survey.base) => Condition::Stale,
                Tenure::Edited | Tenure::Unproven => Condition::Edited,
            };
            status.note(condition, self.scope.show(&spot.path));
            if let (Tenure::Edited | Tenure::Unproven, Some(mine), Some(base)) = (spot.tenure, folder, survey.base)
                && let Some(base) = self.store.get(base)?
            {
                status.files.extend(base.differences(mine).iter().map(FileChange::from));
            }
        }
        Ok(())
    }

    fn note_exports(
        &self,
        status: &mut SkillStatus,
        Locked { request, exports, .. }: &Locked,
        state: &State,
    ) -> Result<()> {
        let held = state.holding_as_locked(&status.name);
        for outlet in Outlet::survey(&self.scope, state, &status.name, Some(request))? {
            let given = held.and_then(|held| held.exports.get(outlet.host.id())).map(|export| export.digest);
            let is_current = [given, exports.get(&outlet.host).copied()].contains(&outlet.now);
            let condition = match outlet.tenure {
                Tenure::Vacant | Tenure::Foreign if outlet.wanted_by.is_empty() => continue,
                // A teammate may have made the upload.
                Tenure::Vacant if matches!(outlet.place, Place::Api(_)) && given.is_none() => continue,
                Tenure::Clean if is_current && !outlet.wanted_by.is_empty() => continue,
                Tenure::Vacant => Condition::Missing,
                Tenure::Foreign => Condition::Obstructed,
                Tenure::Edited => Condition::Edited,
                _ => Condition::Stale,
            };
            status.note(condition, outlet.show(&self.scope, &status.name));
        }
        Ok(())
    }
}
