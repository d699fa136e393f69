//! The skills in hosts' folders that the scope does not manage.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillhold_model::{OrLog, SKILL_MD, SkillName};
use skillhold_store::disk;

use crate::connection::ROUTER_SKILL;
use crate::{Scope, ScopeKind, real_path};

#[derive(Debug, Default)]
pub struct Unmanaged {
    /// The folders and links of each skill, in the real folders of hosts.
    pub skills: BTreeMap<SkillName, Vec<PathBuf>>,
    /// The folders and files whose change may change that.
    pub watched: Vec<PathBuf>,
}

impl Unmanaged {
    pub fn find(scope: &Scope, is_managed: impl Fn(&SkillName) -> bool) -> Self {
        let mut found = Self::default();
        // In the home folder, a project's folders are the user's.
        if scope.kind == ScopeKind::Project && scope.project == scope.machine.home {
            return found;
        }
        found.watched.extend(scope.named_read_folders());
        // A project's own `skills/` is more often a source than a host's folder.
        found.watched.retain(|folder| *folder != scope.project.join("skills"));
        // A link that came with a clone must not lead elsewhere.
        let is_safe = |path: &Path| scope.check_path(path, &mut Vec::new()).is_ok();
        let folders = found.watched.iter().filter(|folder| folder.is_dir() && is_safe(folder));
        let folders = BTreeSet::from_iter(folders.map(|folder| real_path(folder)));
        let name_of = |path: &Path| {
            let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.') && *name != ROUTER_SKILL)?;
            SkillName::from_words(name).ok()
        };
        let is_ours = |path: &Path| {
            path.parent().is_some_and(|parent| folders.contains(parent))
                && name_of(path).is_some_and(|one| is_managed(&one))
        };
        for folder in &folders {
            let entries = disk::if_present(fs_err::read_dir(folder)).or_log().flatten().into_iter().flatten();
            for path in BTreeSet::from_iter(entries.flatten().map(|entry| entry.path())) {
                let Some(name) = name_of(&path).filter(|name| !is_managed(name)) else { continue };
                found.watched.push(path.join(SKILL_MD));
                // Some hosts get a link to each skill of a plugin.
                if path.join(SKILL_MD).is_file() && !real_path(&path).ancestors().any(is_ours) && is_safe(&path) {
                    found.skills.entry(name).or_default().push(path);
                }
            }
        }
        for paths in found.skills.values_mut() {
            paths.sort_by_key(|path| (path.is_symlink(), path.parent() != scope.shared_folder().map(PathBuf::as_path)));
        }
        found.watched.extend(folders);
        found
    }
}
