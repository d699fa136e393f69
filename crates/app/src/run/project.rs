//! What in a project stays closed when the project is opened: its secrets, and whatever makes
//! another program run code.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use skillhold_install::{Host, LOCK, MANIFEST, Scope, connection, real_path};
use skillhold_sandbox::View;

use crate::permits::PROJECT_POLICY;

/// Beside those that `connect` knows.
const MORE_SETTINGS: [&str; 3] = [".claude/settings.local.json", ".vscode/mcp.json", ".roo/mcp.json"];
/// Beside each host's own folder.
const MORE_LOCKED: [&str; 11] = [
    ".git",
    ".gitmodules",
    ".envrc",
    ".vscode",
    "CLAUDE.local.md",
    "skills-lock.json",
    MANIFEST,
    LOCK,
    PROJECT_POLICY,
    crate::risk::BASELINE,
    crate::evolve::REVISION,
];
/// A script that made one would choose the interpreter of every other skill.
pub(super) const VENVS: [&str; 2] = [".venv", "venv"];
/// These `.env.*` files are templates, which are committed.
const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];
/// Large, and full of other people's files.
const UNSEARCHED: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];
/// What git needs of its configuration to read a repository.
const GIT_KEYS: [&str; 7] =
    ["repositoryformatversion", "filemode", "bare", "worktree", "ignorecase", "objectformat", "refstorage"];

/// What a walk through a project finds, at any depth.
#[derive(Debug, Default)]
pub(super) struct Finds {
    secrets: Vec<PathBuf>,
    /// Each `.git`, be it a folder or a file that points to one.
    repositories: Vec<PathBuf>,
    /// Each `.claude` and its kin below the top.
    nested: Vec<PathBuf>,
}

fn is_env_file(name: &str) -> bool {
    let is_template = name.split('.').any(|part| TEMPLATES.contains(&part));
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc") && !is_template
}

fn settings() -> impl Iterator<Item = &'static str> {
    connection::project_settings().filter(|path| !path.contains("hooks") && !path.ends_with(".js")).chain(MORE_SETTINGS)
}

impl Finds {
    pub(super) fn in_project(project: &Path) -> Self {
        let tops: BTreeSet<&str> = settings().filter_map(|path| path.split('/').next()).chain([".agents"]).collect();
        let (mut finds, mut folders) = (Self::default(), vec![project.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs_err::read_dir(&folder).into_iter().flatten().flatten() {
                let (name, is_folder) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                let name = name.to_string_lossy().to_ascii_lowercase();
                if tops.contains(name.as_str()) {
                    finds.secrets.extend(
                        settings().filter(|path| path.split('/').next() == Some(&name)).map(|path| folder.join(path)),
                    );
                    finds.nested.push(entry.path());
                }
                if name == ".git" {
                    finds.repositories.push(entry.path());
                } else if is_folder
                    && !UNSEARCHED.contains(&name.as_str())
                    && !(name == "target" && entry.path().join("CACHEDIR.TAG").exists())
                {
                    folders.push(entry.path());
                } else if is_env_file(&name) && entry.path().is_file() {
                    finds.secrets.push(entry.path());
                }
            }
        }
        finds
    }

    /// Opens the repository of which `project` is a worktree, if that repository says so too.
    pub(super) fn open_main_repository(&mut self, view: &mut View, project: &Path) -> Option<()> {
        let pointer = Some(project.join(".git")).filter(|file| self.repositories.contains(file) && file.is_file())?;
        let own = real_path(&pointed_at(&pointer)?);
        let main = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?.to_owned();
        let back = real_path(&own.join(fs_err::read_to_string(own.join("gitdir")).ok()?.trim()));
        (back == pointer && main.join("HEAD").is_file()).then(|| {
            view.read(&main);
            self.repositories.extend([main, own]);
        })
    }

    /// Hides the secrets, but for those in `own`, the skill's folder.
    pub(super) fn hide_secrets(&self, view: &mut View, own: &Path) {
        self.secrets.iter().filter(|path| !path.starts_with(own) && path.is_file()).for_each(|path| view.hide(path));
        let mut repositories = self.repositories.clone();
        while let Some(repository) = repositories.pop() {
            // Git will not work with a configuration that it cannot read.
            for path in
                ["config", "config.worktree"].map(|name| repository.join(name)).iter().filter(|path| path.is_file())
            {
                view.replace(path, plain_git_config(&String::from_utf8_lossy(&fs_err::read(path).unwrap_or_default())));
            }
            // A submodule's name may have slashes in it.
            let inner = if repository.join("HEAD").exists() { repository.join("modules") } else { repository };
            let entries = fs_err::read_dir(inner).into_iter().flatten().flatten();
            repositories.extend(
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
            );
        }
    }

    /// Locks what hosts, git and Skillhold read, there or not.
    pub(super) fn lock(&self, view: &mut View, scope: &Scope) {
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
        self.repositories.iter().flat_map(|repository| pointed_at(repository)).for_each(|path| view.lock(&path));
    }
}

/// The folder that a `.git` file stands for, or that of a repository's hooks, as husky moves it.
fn pointed_at(repository: &Path) -> Option<PathBuf> {
    let text =
        fs_err::read_to_string(if repository.is_dir() { repository.join("config") } else { repository.to_owned() })
            .ok()?;
    let is_pointer = |key: &str| ["gitdir", "hookspath"].iter().any(|known| key.trim().eq_ignore_ascii_case(known));
    let (_, path) = text.lines().filter_map(|line| line.split_once([':', '='])).find(|(key, _)| is_pointer(key))?;
    let path = repository.parent()?.join(path.trim().trim_matches('"'));
    Some(if path.file_name() == Some(OsStr::new("_")) { path.parent()?.to_owned() } else { path })
}

fn plain_git_config(text: &str) -> String {
    let mut section = "";
    let mut kept = String::new();
    for line in text.lines().map(str::trim) {
        let key = line.split(['=', ' ']).next().unwrap_or_default().to_ascii_lowercase();
        if line.starts_with('[') {
            section = line;
        } else if ["[core]", "[extensions]"].contains(&section) && GIT_KEYS.contains(&key.as_str()) {
            kept += &format!("{section}\n{line}\n");
        }
    }
    kept
}
