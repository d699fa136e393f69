//! What in a project stays closed when the project is opened: its secrets, and whatever makes
//! another program run code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillhold_install::{Host, LOCK, MANIFEST, Scope, connection, real_path, repository_top, staged_texts};
use skillhold_install::{common_folder, git_folder, line_in};
use skillhold_sandbox::View;

use super::git_config;
use super::secrets::Secrets;
use crate::context::{BASELINE, MARKER_FOLDER, PROJECT_POLICY, REVISION};

/// Beside those that `connect` knows.
const MORE_SETTINGS: [&str; 3] = [".claude/settings.local.json", ".vscode/mcp.json", ".roo/mcp.json"];
/// Beside each host's own folder.
#[rustfmt::skip]
const MORE_LOCKED: [&str; 12] = [
    ".git", ".gitmodules", ".envrc", ".vscode", "CLAUDE.local.md", "skills-lock.json", MARKER_FOLDER, MANIFEST, LOCK,
    PROJECT_POLICY, BASELINE, REVISION,
];
/// A script that made one would choose the interpreter of every other skill.
pub(super) const VENVS: [&str; 2] = [".venv", "venv"];
/// Large, and full of other people's files.
const UNSEARCHED: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

/// What a walk through a project finds, at any depth.
#[derive(Debug, Default)]
pub(super) struct Finds {
    secrets: Vec<PathBuf>,
    /// Each `.git`, be it a folder or a file that points to one.
    repositories: Vec<PathBuf>,
    /// Each `.claude` and its kin below the top.
    nested: Vec<PathBuf>,
}

fn settings() -> impl Iterator<Item = &'static str> {
    connection::project_settings_with_keys().chain(MORE_SETTINGS)
}

/// Git would show a script these anyway, and `git diff` fails on a tracked file that is hidden.
fn staged_versions(project: &Path, secrets: &[&PathBuf]) -> BTreeMap<PathBuf, String> {
    let mut rules = Secrets::of(project);
    let may_be_tracked = |path: &&PathBuf| !path.is_symlink() && path.is_file() && !rules.is_ignored(path, false);
    let paths = Vec::from_iter(secrets.iter().copied().filter(may_be_tracked));
    if paths.is_empty() || !git_folder(project).is_some_and(|folder| folder.join("index").exists()) {
        return BTreeMap::new();
    }
    staged_texts(project, &paths).unwrap_or_default()
}

fn is_searched(name: &str, folder: &Path) -> bool {
    let is_cargos = name == "target" && folder.join("CACHEDIR.TAG").exists();
    !is_cargos && !UNSEARCHED.contains(&name)
}

impl Finds {
    pub(super) fn in_project(project: &Path) -> Self {
        let tops: BTreeSet<&str> = settings().filter_map(|path| path.split('/').next()).chain([".agents"]).collect();
        let mut finds = Self::default();
        let mut folders = vec![project.to_owned()];
        let mut secrets = Secrets::of(project);
        while let Some(folder) = folders.pop() {
            for entry in fs_err::read_dir(&folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                let name = name.to_string_lossy().to_ascii_lowercase();
                if tops.contains(name.as_str()) {
                    finds.secrets.extend(
                        settings()
                            .filter(|path| path.split('/').next() == Some(&name))
                            .map(|path| folder.join(path))
                            .filter(|path| path.is_file()),
                    );
                    finds.nested.push(entry.path());
                }
                let path = entry.path();
                if name == ".git" {
                    finds.repositories.push(path);
                } else if !is_folder {
                    finds.secrets.extend((secrets.has_file(&path) && path.is_file()).then_some(path));
                } else if is_searched(&name, &path) {
                    finds.secrets.extend(secrets.has_folder(&path).then(|| path.clone()));
                    folders.push(path);
                }
            }
        }
        finds
    }

    /// Opens the repository of which `project` is a worktree, if that repository says so too.
    pub(super) fn open_main_repository(&mut self, view: &mut View, project: &Path) -> Option<()> {
        let pointer = Some(project.join(".git")).filter(|file| self.repositories.contains(file) && file.is_file())?;
        let own = git_folder(project)?;
        let main = common_folder(&own)?.to_owned();
        let back = real_path(&own.join(line_in(&own.join("gitdir"))?));
        (back == pointer).then(|| {
            view.read(&main);
            self.repositories.extend([main, own]);
        })
    }

    /// Hides the secrets, but for those in `own`, the skill's folder.
    pub(super) fn hide_secrets(&self, view: &mut View, project: &Path, own: &Path) {
        let secrets = Vec::from_iter(self.secrets.iter().filter(|path| !path.starts_with(own)));
        let mut staged = staged_versions(project, &secrets);
        for path in secrets {
            match staged.remove(path) {
                Some(text) => view.replace(path, text),
                None => view.hide(path),
            }
        }
        let mut repositories = self.repositories.clone();
        while let Some(repository) = repositories.pop() {
            // Git will not work with a configuration that it cannot read.
            for path in git_config::FILES.map(|name| repository.join(name)).iter().filter(|path| path.is_file()) {
                view.replace(path, git_config::without_secrets(path));
            }
            // A submodule's name may have slashes in it.
            let inner = if repository.join("HEAD").exists() { repository.join("modules") } else { repository };
            let entries = fs_err::read_dir(inner).into_iter().flatten().flatten();
            repositories.extend(
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
            );
        }
    }

    /// Locks what hosts, git and Skillhold read, there or not. `git_configs` are the user's and the system's.
    pub(super) fn lock(&self, view: &mut View, scope: &Scope, git_configs: &[PathBuf]) {
        let of_hosts =
            Host::all().flat_map(|host| host.project_folder().split_terminator('|').map(move |path| (host, path)));
        let of_hosts = of_hosts.filter_map(|(host, path)| match path.split('/').next()? {
            top if top.starts_with('.') => Some(top),
            // `skills` and `data/skills` are ordinary names, where no such host is about.
            _ => {
                Some(path).filter(|_| host.target().is_some() || host.detect(&scope.machine, &scope.project).is_some())
            }
        });
        let settings = connection::project_settings().filter_map(|path| path.split('/').next());
        let names: BTreeSet<&str> = of_hosts.chain(settings).chain(MORE_LOCKED).chain(VENVS).collect();
        // Any of these may be a link, or have one inside, to a place that is not locked by its own name.
        let inner = Host::all()
            .map(Host::project_folder)
            .filter(|path| path.starts_with('.'))
            .chain(connection::project_settings())
            .chain(MORE_SETTINGS);
        let paths = names.into_iter().chain(inner).chain([".git/hooks"]).map(|name| scope.project.join(name));
        let found = self.repositories.iter().chain(&self.nested).cloned();
        paths.chain(found).chain(scope.machine.variables.values().cloned()).for_each(|path| view.lock(&path));

        let inner = self.repositories.iter().filter(|path| path.ends_with(".git")).filter_map(|path| path.parent());
        for top in BTreeSet::from_iter(inner.chain(repository_top(&scope.project))) {
            let Some(own) = git_folder(top) else { continue };
            let folders = [Some(own.as_path()), common_folder(&own)].into_iter().flatten();
            let files = folders.flat_map(|folder| git_config::FILES.map(|name| folder.join(name)));
            let files = Vec::from_iter(files.chain(git_configs.iter().cloned()));
            // Dotfiles are often links into a project.
            git_configs.iter().chain([&own]).for_each(|path| view.lock(path));
            git_config::named_paths(files, top, &scope.machine.home).iter().for_each(|path| view.lock(path));
        }
    }
}
