//! The skills that one reaches by a path such as `../other/SKILL.md`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillhold_model::{OrLog, Result, SkillName};
use skillhold_store::{InstallRecord, Item, Ledger, disk};

use super::lookup::inspect_installed;
use crate::context::Context;

/// The paths at which the skill in `folder` finds its siblings, and their real folders. A routed skill is alone in
/// the cache, so it is given a link to each. One that is not installed, or that the policy blocks, is left out.
pub(crate) fn open_siblings(cx: &Context<'_>, ledger: &Ledger, folder: &Path, held: &InstallRecord) -> Vec<PathBuf> {
    let mut paths = BTreeSet::new();
    let mut seen = BTreeSet::from([folder.to_owned()]);
    let mut pending = vec![(folder.to_owned(), held.clone())];
    while let Some((folder, held)) = pending.pop() {
        for sibling in held.reaches.iter().filter_map(|name| inspect_installed(cx, ledger, name.as_str()).or_log()) {
            if cx.gate().admit_use(&sibling.scope, &sibling.name, &sibling.held).is_err() {
                continue;
            }
            if held.folders.is_empty() && held.in_place.is_none() {
                link(&folder, &sibling.name, &sibling.folder).or_log();
            }
            let beside = folder.with_file_name(sibling.name.as_str());
            paths.extend((skillhold_install::real_path(&beside) == sibling.folder).then_some(beside));
            paths.insert(sibling.folder.clone());
            pending.extend(seen.insert(sibling.folder.clone()).then_some((sibling.folder, sibling.held)));
        }
    }
    paths.into_iter().collect()
}

fn link(copy: &Path, name: &SkillName, target: &Path) -> Result<()> {
    let path = copy.with_file_name(name.as_str());
    if skillhold_install::real_path(&path) == target {
        return Ok(());
    }
    disk::replace_cached(&path, |slot| Item::Link(skillhold_model::slashed(target)).write(slot))
}
