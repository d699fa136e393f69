//! Gives each package the project's patch, and carries that over to a new version.

use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, OrLog, Result, SkillName, err};
use skillhold_store::{Folder, Item};

use super::case::{CHOOSE_A_SIDE, Case};
use super::{Goal, Move, PatchGoal, PlanOptions, WantedSkill};
use crate::dependencies::Linked;
use crate::{MergeSide, Package, Patch, Resolver, State, merge, skill_file};

pub(super) struct Patcher<'a> {
    pub state: &'a State,
    pub resolver: &'a Resolver<'a>,
    pub options: PlanOptions,
}

impl Patcher<'_> {
    pub(super) fn patch_all(&self, Linked { goals, refused, .. }: &mut Linked<'_>) {
        for (name, goal) in goals {
            let is_plain = |want: &WantedSkill| {
                matches!((&want.patch, self.state.patch(name)), (PatchGoal::Keep, Ok(None)))
                    && want.package.pin.patch.is_none()
                    && self.as_adopted(name, want).is_none()
            };
            if !refused.contains_key(name)
                && !goal.want().is_none_or(is_plain)
                && let Goal::Have(want) = goal.to_mut()
                && let Err(error) = self.patch(name, want)
            {
                refused.insert(name.clone(), error);
            }
        }
    }

    /// The copy that `adopt` found. It stays until there is another version, or `restore` is run.
    fn as_adopted(&self, name: &SkillName, want: &WantedSkill) -> Option<Arc<Folder>> {
        let pin = &want.package.pin;
        if want.afresh || pin.live.is_some() || !matches!(want.patch, PatchGoal::Keep) {
            return None;
        }
        match &want.inherited {
            Some(inherited) => inherited.keeps_bytes.then(|| Arc::clone(&inherited.base)),
            None => {
                let held = self.state.records.get(name).filter(|held| held.is_as_adopted && held.digest == pin.digest);
                self.resolver.store.get(held?.base).or_log()?
            }
        }
    }

    fn patch(&self, name: &SkillName, want: &mut WantedSkill) -> Result<()> {
        let scope = self.resolver.fetcher.scope;
        let [path, _] = Patch::paths(scope, name);
        let is_another =
            self.state.lock.get(name).is_some_and(|old| want.afresh && !old.request.same_content(&want.request));
        let is_dropped = matches!(want.patch, PatchGoal::Drop) || is_another || want.package.pin.live.is_some();
        let saved = if is_dropped { None } else { self.state.patch(name)? };
        let plain = Arc::clone(&want.package.installed);
        let carried = saved.map(|saved| self.carry(name, saved, want)).transpose();
        let mut patch = carried.map_err(|error| self.explained(name, error.in_file(scope.show(&path))))?.flatten();
        if let PatchGoal::Save { base, edited } = &want.patch {
            let now = patch.as_ref().map_or_else(|| Ok(Folder::clone(&plain)), |patch| patch.apply(&plain))?;
            patch = Patch::between(&plain, &merge::folders(base, edited, &now, MergeSide::Mine)?.folder)?;
        } else if saved.is_some() && patch.is_none() {
            want.package.notes.push("its source has all that the patch had, so the patch goes".into());
        }
        want.package.pin.patch = None;
        match (patch, self.as_adopted(name, want)) {
            (Some(patch), _) => want.package.set_patch(patch).map_err(|error| error.in_file(scope.show(&path)))?,
            (None, Some(copy)) if copy.digest() != plain.digest() => want.package.keep_as_adopted(copy),
            (None, _) => {}
        }
        Ok(())
    }

    /// `saved`, which was made for the locked version, as a patch of the one that is wanted.
    fn carry(&self, name: &SkillName, saved: &Patch, want: &mut WantedSkill) -> Result<Option<Patch>> {
        let new = &want.package.installed;
        let locked = self.state.lock.get_key_value(name);
        let locked = locked.filter(|(_, old)| old.pin.digest != want.package.pin.digest || old.request != want.request);
        let old = self.resolver.locked(&Vec::from_iter(locked)).remove(name).and_then(|old| old.or_log());
        // Where the locked version cannot be had, or the patch was made to fit the new one, it must apply as it is.
        let old = old.map(|old| old.installed).filter(|old| old.digest() != new.digest());
        let Some((mine, old)) = old.and_then(|old| Some((saved.apply(&old).or_log()?, old))) else {
            return saved.apply(new).map(|_| Some(saved.clone()));
        };
        let merged = merge::folders(&old, &mine, new, self.options.winner.unwrap_or(MergeSide::Mine))?;
        let files = some_of(&merged.conflicts, 5);
        let note = match self.options.winner {
            _ if files.is_empty() => None,
            Some(MergeSide::Mine) => Some(format!("keeps the patch's side of the conflicts in {files}")),
            Some(MergeSide::Theirs) => Some(format!("takes their side of the patch's conflicts in {files}")),
            None => {
                let diff = self.resolver.fetcher.scope.command(&format!("diff {name}"));
                let error =
                    err!(Conflict, "the patch conflicts with the change in {files}, so the skill stays as it is");
                return Err(
                    error.hint(format!("{CHOOSE_A_SIDE}; {diff} shows the patch, and with `--upstream` the change"))
                );
            }
        };
        let patch = Patch::between(new, &merged.folder);
        want.package.notes.extend(note);
        patch
    }

    fn explained(&self, name: &SkillName, error: Error) -> Error {
        let drop = self.resolver.fetcher.scope.command(&format!("patch {name} --drop"));
        error.or_hint(format!("fix the patch, or restore it from git; {drop} drops it"))
    }
}

impl Package {
    fn set_patch(&mut self, patch: Patch) -> Result<()> {
        let plain = Arc::clone(&self.installed);
        let patched = Arc::new(patch.apply(&plain)?);
        if self.plugin.is_none() {
            let skill = skill_file(&patched).map_err(|error| error.recode(Code::BadPatch))?;
            self.permissions = skill.permissions;
        }
        for copy in self.placed.builds.values_mut().chain(&mut self.placed.standalone) {
            let before = copy.digest();
            *copy = Arc::new(merge::folders(&plain, &patched, copy, MergeSide::Mine)?.folder);
            let digests = self.pin.references.iter_mut().flat_map(|references| references.copies.values_mut());
            digests.filter(|digest| **digest == before).for_each(|digest| *digest = copy.digest());
        }
        self.set_installed(patched);
        self.pin.patch = Some(patch.digest());
        self.patch = Some(patch);
        Ok(())
    }

    fn keep_as_adopted(&mut self, copy: Arc<Folder>) {
        self.repairs.clear();
        self.placed.repairs.clear();
        self.installed = copy;
    }
}

impl Case<'_> {
    /// The moves that leave the project with the patch that the skill is to have.
    pub(super) fn patch_moves(&self) -> Result<Vec<Move>> {
        let patch = match self.goal {
            Goal::Have(want) if want.package.pin.live.is_none() => want.package.patch.as_ref(),
            Goal::Remove => None,
            _ => return Ok(Vec::new()),
        };
        if self.state.patch(self.name).map(|saved| saved.map(Patch::digest)) == Ok(patch.map(Patch::digest)) {
            return Ok(Vec::new());
        }
        let paths @ [file, _] = &Patch::paths(self.scope, self.name);
        self.scope.check_path(&self.scope.project.join(crate::PATCHES), &mut Vec::new())?;
        let items =
            patch.map_or(Ok([Item::Absent, Item::Absent]), |patch| Item::read(file).map(|old| patch.items(&old)))?;
        let moving = |(path, after): (&std::path::PathBuf, Item)| {
            Ok(Move { skill: None, path: path.clone(), before: Item::read(path)?, after })
        };
        let moves = paths.iter().zip(items).map(moving).collect::<Result<Vec<_>>>()?;
        Ok(moves.into_iter().filter(Move::changes).collect())
    }
}
