//! Which of a project's files hold secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use skillhold_install::{is_evidently_public, repository_top};
use skillhold_model::credentials::{SecretFile, sounds_private};

use skillhold_install::repository_folder;

#[derive(Debug)]
pub(super) struct Secrets<'a> {
    project: &'a Path,
    /// What each folder's `.gitignore` says. Few folders are ever asked about.
    ignored: BTreeMap<PathBuf, Gitignore>,
}

impl<'a> Secrets<'a> {
    pub(super) fn of(project: &'a Path) -> Self {
        Self { project, ignored: BTreeMap::new() }
    }

    pub(super) fn has_file(&mut self, path: &Path) -> bool {
        let inner = path.strip_prefix(self.project).unwrap_or(path).to_string_lossy();
        match SecretFile::at(&inner) {
            Some(SecretFile::Possible) => !is_evidently_public(path),
            Some(_) => true,
            None => sounds_private(inner.rsplit('/').next().unwrap_or(&inner)) && self.is_ignored(path, false),
        }
    }

    /// Whether all that is in the folder at `path` is kept out of git as secret. A `.local` holds programs too.
    pub(super) fn has_folder(&mut self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        sounds_private(&name) && !name.contains("local") && self.is_ignored(path, true)
    }

    /// Whether a rule of git's names `path` itself. That it lies in an ignored folder, such as `dist`, says nothing.
    pub(super) fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        let top = repository_top(self.project).unwrap_or(self.project);
        let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let mut verdicts = folders.map(|folder| {
            let rules = self.ignored.entry(folder.to_owned()).or_insert_with(|| rules_in(folder));
            rules.matched(path, is_folder).map(drop)
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn rules_in(folder: &Path) -> Gitignore {
    let excluded = repository_folder(folder).map(|own| own.join("info/exclude"));
    let mut rules = GitignoreBuilder::new(folder);
    for file in excluded.into_iter().chain([folder.join(".gitignore")]).filter(|file| file.is_file()) {
        // Git too passes over a line that it cannot read.
        rules.add(file);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
