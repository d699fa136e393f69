//! Carries a skill's local edits over to its new version and its new folders.

use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result};
use skillhold_store::Folder;

use super::decide::Case;
use super::{Edits, Want, Warning};
use crate::{Scope, Side, Tenure, merge};

pub(super) const CHOOSE_A_SIDE: &str =
    "run the command again with `--keep-mine` or `--take-theirs` to choose who wins where both changed";

pub(super) fn conflict(files: &str) -> Error {
    Error::new(Code::Conflict, format!("your edits conflict with the change in {files}, so it stays as it is"))
}

impl Case<'_> {
    /// The content of each real folder, or where there is none to be, the copy to put away.
    /// A folder that stays keeps its own edits, and the first also takes those of any that goes.
    pub(super) fn carry_edits(
        &self,
        want: &Want,
        winner: Option<Side>,
        scope: &Scope,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Arc<Folder>>> {
        let (new, wanted, nothing) = (&want.package.installed, &self.survey.layout.folders, Folder::default());
        let mut conflicts = Vec::new();
        let mut merged = |base: &Folder, mine: &Folder, theirs: &Folder| {
            let merged = merge::folders(base, mine, theirs, winner.unwrap_or(Side::Mine))?;
            conflicts.extend(merged.conflicts);
            Ok::<_, Error>(Arc::new(merged.folder))
        };
        let on_disk = self.ours().map(|(spot, folder)| (Some(&spot.path), spot.tenure, folder));
        let copies = on_disk.chain(self.parked.iter().map(|parked| (None, Tenure::Edited, parked)));
        let (mut staying, mut leaving) = (vec![None; wanted.len().max(1)], Vec::new());
        for (path, tenure, mine) in copies.filter(|_| !want.afresh) {
            let carried = match tenure {
                Tenure::Edited => merged(self.base.as_deref().unwrap_or(&nothing), mine, new)?,
                _ if mine.digest() == new.digest() => Arc::clone(mine),
                _ => merged(&mine.as_source(), mine, new)?,
            };
            match wanted.iter().position(|wanted| Some(wanted) == path).and_then(|at| staying.get_mut(at)) {
                Some(slot) => *slot = Some(carried),
                None => leaving.push(carried),
            }
        }
        let mut first = staying.first().cloned().flatten();
        for copy in leaving {
            first = Some(first.map_or_else(|| Ok(Arc::clone(&copy)), |first| merged(new, &first, &copy))?);
        }
        let first = first.unwrap_or_else(|| Arc::clone(new));
        let others = staying.into_iter().skip(1).map(|own| own.unwrap_or_else(|| Arc::clone(&first)));
        let folders: Vec<_> = [Arc::clone(&first)].into_iter().chain(others).collect();

        conflicts.sort();
        conflicts.dedup();
        let files = some_of(&conflicts, 5);
        match winner {
            _ if conflicts.is_empty() => {}
            Some(Side::Mine) => warnings.push(format!("keeps your side of the conflicts in {files}").into()),
            Some(Side::Theirs) => warnings.push(format!("takes their side of the conflicts in {files}").into()),
            None => {
                let diff = scope.command(&format!("diff {}", self.name));
                return Err(conflict(&files).hint(format!("{CHOOSE_A_SIDE}; {diff} shows your edits")));
            }
        }
        Ok(folders)
    }

    pub(super) fn fate_of_edits<'a>(
        &self,
        want: &Want,
        mut results: impl Iterator<Item = &'a Arc<Folder>>,
    ) -> Option<Edits> {
        let new = want.package.installed.digest();
        let was_parked = self.holding.as_ref().is_some_and(|holding| holding.parked.is_some());
        if !results.any(|folder| folder.digest_without_litter() != new) {
            (want.afresh && (was_parked || self.survey.has(Tenure::Edited))).then_some(Edits::Displaced)
        } else if !want.request.enabled {
            Some(Edits::Parked)
        } else {
            Some(if self.survey.base == Some(new) { Edits::Kept } else { Edits::Merged })
        }
    }
}
