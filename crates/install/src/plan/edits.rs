//! Carries a skill's local edits over to its new version and its new folders.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{RelPath, Result, SKILL_MD, err};
use skillhold_store::Folder;

use super::case::{CHOOSE_A_SIDE, Case, conflict};
use super::{EditsFate, PlanAction, PlanStep, WantedSkill, Warning};
use crate::{MergeSide, PathState, merge, skill_file};

/// What a skill's folders should hold.
pub(super) struct Carried {
    /// One for each real folder of the layout.
    pub folders: Vec<Arc<Folder>>,
    /// The edited copy to put away, where there is no folder to hold it.
    pub parked: Option<Arc<Folder>>,
    pub edits: Option<EditsFate>,
}

/// Merges folders, and remembers the conflicts.
struct Merger {
    winner: MergeSide,
    conflicts: BTreeSet<RelPath>,
}

impl Merger {
    fn merge(&mut self, base: &Folder, mine: &Folder, theirs: &Folder) -> Result<Arc<Folder>> {
        let mut merged = merge::folders(base, mine, theirs, self.winner)?;
        // A folder without its SKILL.md is no skill, and bringing that back loses nothing.
        if let Some((path, file)) = theirs.files.get_key_value(SKILL_MD) {
            merged.folder.files.entry(path.clone()).or_insert_with(|| file.clone());
        }
        self.conflicts.extend(merged.conflicts);
        Ok(Arc::new(merged.folder))
    }
}

impl Case<'_> {
    /// A folder that stays keeps its own edits, and the first also takes those of any that goes. Copies that stand in
    /// for links all get the same edits, as links would show.
    pub(super) fn carry_edits(&self, want: &WantedSkill, warnings: &mut Vec<Warning>) -> Result<Carried> {
        if let Some(source) = self.in_place(want) {
            return self.drop_copies(want, &source);
        }
        let winner = self.options.winner;
        let new = &want.package.installed;
        let wanted = &self.scan.layout.folders;
        let nothing = Folder::default();
        let mut merger = Merger { winner: winner.unwrap_or(MergeSide::Mine), conflicts: BTreeSet::new() };
        let on_disk = self.ours().map(|(scanned, folder)| (Some(&scanned.path), scanned.path_state, folder));
        let copies = on_disk.chain(self.parked.iter().map(|parked| (None, PathState::Edited, parked)));
        let shares_edits = !self.scan.layout.unlinked.is_empty();
        // One that is as they all were has nothing to add to one that has changed since.
        let shared = self.record.as_ref().and_then(|record| record.shared);
        let is_behind = |copy: &Folder| shared.is_some_and(|shared| shared == copy.digest_without_litter());
        let has_changed = shared.is_some() && self.ours().any(|(_, copy)| !is_behind(copy));
        let copies = copies.filter(|(.., copy)| !(has_changed && is_behind(copy)));
        let mut staying = BTreeMap::new();
        let mut leaving = Vec::new();
        for (path, path_state, mine) in copies.filter(|_| !want.afresh) {
            let base = path.map_or(self.base.as_ref(), |path| self.base_at(path));
            let new = path.filter(|path| wanted.contains(path)).map_or(new, |path| want.package.copy_at(path));
            let carried = match path_state {
                PathState::Edited => merger.merge(base.map_or(&nothing, Arc::as_ref), mine, new)?,
                _ if mine.digest() == new.digest() => Arc::clone(mine),
                _ => merger.merge(&mine.as_source(), mine, new)?,
            };
            match path.filter(|path| wanted.contains(path)) {
                Some(path) => drop(staying.insert(path, carried)),
                None => leaving.push(carried),
            }
        }
        let mut first = wanted.first().and_then(|path| staying.remove(path));
        // What tools have left in a copy stays there.
        leaving.extend(staying.values().filter(|_| shares_edits).map(|copy| Arc::new(copy.as_source())));
        for copy in leaving {
            if !shares_edits && first.as_ref().is_some_and(|first| !first.differences(&copy).is_empty()) {
                warnings.push("its copies differ, and their edits are merged into one".to_owned().into());
            }
            first = Some(first.map_or_else(|| Ok(Arc::clone(&copy)), |first| merger.merge(new, &first, &copy))?);
        }
        let first = first.unwrap_or_else(|| Arc::clone(new));

        let files = some_of(&merger.conflicts, 5);
        match winner {
            _ if merger.conflicts.is_empty() => {}
            Some(MergeSide::Mine) => warnings.push(format!("keeps your side of the conflicts in {files}").into()),
            Some(MergeSide::Theirs) => warnings.push(format!("takes their side of the conflicts in {files}").into()),
            None => {
                let diff = |flag| self.scope.command(&format!("diff {}{flag}", self.name));
                let look = match self.base {
                    Some(_) => format!("{} shows your edits, and with `--upstream` theirs", diff("")),
                    None => format!(
                        "the version that you started from is not known, so any difference may be an edit; see {}",
                        diff(" --upstream")
                    ),
                };
                return Err(conflict(&files).hint(format!("{CHOOSE_A_SIDE}; {look}")));
            }
        }
        if first.files.get(SKILL_MD) != new.files.get(SKILL_MD) {
            warnings.extend(frontmatter_fault(&first));
        }
        staying.retain(|_, copy| !shares_edits || copy.differences(&first).is_empty());
        let fresh = |path| want.package.placed.builds.get(path).unwrap_or(&first);
        let folders: Vec<_> =
            wanted.iter().map(|path| Arc::clone(staying.get(path).unwrap_or_else(|| fresh(path)))).collect();
        let unedited = wanted.iter().map(|path| want.package.copy_at(path));
        let differs =
            |(copy, unedited): (&Arc<Folder>, &Arc<Folder>)| copy.digest_without_litter() != unedited.digest();
        let edits = self.edits_fate(want, folders.iter().zip(unedited).chain([(&first, new)]).any(differs));
        let parked = Some(first).filter(|first| wanted.is_empty() && first.digest() != new.digest());
        Ok(Carried { folders, parked, edits })
    }

    /// A skill that is read in place keeps no copy, so edits to one belong in its own folder `source`.
    fn drop_copies(&self, want: &WantedSkill, source: &std::path::Path) -> Result<Carried> {
        let new = &want.package.installed;
        let on_disk = self.ours().filter(|(scanned, _)| scanned.path_state == PathState::Edited).map(|(_, copy)| copy);
        let mut is_edited = false;
        for mine in on_disk.chain(&self.parked) {
            let merged = merge::folders(self.base.as_ref().unwrap_or(new), mine, new, MergeSide::Mine)?;
            is_edited |= merged.folder.digest_without_litter() != new.digest();
        }
        if is_edited && !want.afresh && self.options.winner != Some(MergeSide::Theirs) {
            let diff = self.scope.command(&format!("diff {}", self.name));
            let error = err!(Conflict, "its copy has edits that {} lacks", self.scope.show(source));
            return Err(error.hint(format!("{diff} shows them: make them there, or drop them with `--take-theirs`")));
        }
        Ok(Carried { folders: Vec::new(), parked: None, edits: is_edited.then_some(EditsFate::Displaced) })
    }

    fn edits_fate(&self, want: &WantedSkill, is_edited: bool) -> Option<EditsFate> {
        let new = want.package.installed.digest();
        let set_aside = self.parked.is_none() && self.record.as_ref().is_some_and(|record| record.parked.is_some());
        if !is_edited {
            (set_aside || (want.afresh && self.scan.has(PathState::Edited))).then_some(EditsFate::Displaced)
        } else if self.scan.layout.folders.is_empty() && !want.request.is_behind_router() {
            Some(EditsFate::Parked)
        } else {
            Some(if self.scan.base == Some(new) { EditsFate::Kept } else { EditsFate::Merged })
        }
    }
}

/// What the user may not expect of a copy that is `parked` because it goes behind the router.
pub(super) fn parking_warnings(step: &PlanStep, parked: Option<&Folder>) -> Vec<Warning> {
    let Some(copy) = parked.filter(|_| step.action == PlanAction::Route) else { return Vec::new() };
    let has_packages = copy.files.keys().any(|path| path.parts().any(|part| part == "node_modules"));
    let edits = step.edits.map(|_| "its edits will be on this machine alone, and in no commit");
    let packages = has_packages.then_some("its node_modules are put away until it is unrouted");
    edits.into_iter().chain(packages).map(|text| text.to_owned().into()).collect()
}

/// Two changes that merge by line can still make bad YAML, such as a key given twice.
fn frontmatter_fault(folder: &Folder) -> Option<Warning> {
    let fault = match skill_file(folder) {
        Ok(skill) => format!("a repair would have {}", skill.repairs.first()?),
        Err(error) => error.to_string(),
    };
    Some(format!("with your edits, some hosts will drop its {SKILL_MD}: {fault}").into())
}
