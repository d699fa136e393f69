//! One installed skill, found by its name with no index, and what it is at this moment.

use std::path::{Path, PathBuf};

use skillhold_install::{LOCK, LockSummary, Scope, ScopeKind, locate, real_path, skill_file};
use skillhold_model::{Code, Error, Result, SkillName, did_you_mean};
use skillhold_permit::{Permission, Subject};
use skillhold_store::{Folder, InstallRecord, Item, Ledger};

use crate::App;
use crate::permits::as_installed;
use crate::routed_copy::{copy_folder, notice_of_moved_edits};
use crate::skill_files::lost;

/// A skill that the lock has and that a plan on this machine has put in place.
#[derive(Debug)]
pub(crate) struct Installed {
    pub name: SkillName,
    pub scope: Scope,
    pub held: InstallRecord,
}

#[derive(Debug)]
pub(crate) enum Lookup {
    Installed(Box<Installed>),
    Disabled(Error),
    /// Locked, and not in place.
    Unsynced(Error, Box<Scope>, SkillName),
    Unknown,
}

/// An installed skill whose files have been read.
#[derive(Debug)]
pub(crate) struct Inspected {
    pub name: SkillName,
    pub scope: Scope,
    pub held: InstallRecord,
    /// Its real folder.
    pub folder: PathBuf,
    pub files: Folder,
    /// What else is in the copy of a routed skill, such as the output of an earlier script.
    pub strays: Vec<PathBuf>,
    pub subject: Subject,
    /// What it asks for, but for what nothing enforces.
    pub asks: Vec<Permission>,
    /// The paths that it asks for, before any link was followed.
    pub written: Vec<PathBuf>,
}

impl App<'_> {
    /// The project and then the user, whose skills the project's hide.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = Scope> {
        let config = &self.settings.folders.config;
        // In the config folder, the user's manifest looks like a project's.
        let is_own = self.scope.kind == ScopeKind::Project && self.scope.file(LOCK) != real_path(&config.join(LOCK));
        let user = || Scope::new(&self.settings.cwd, Some(config), self.scope.machine.clone());
        // What a server's own user has installed is nothing to the team.
        let has_users = !(is_own && self.settings.is_server);
        is_own.then(|| self.scope.clone()).into_iter().chain(std::iter::once_with(user).filter(move |_| has_users))
    }

    pub(crate) fn seek(&self, ledger: &Ledger, name: &SkillName) -> Result<Lookup> {
        let mut missed = None;
        for scope in self.scopes() {
            let Some(locked) = LockSummary::of(&scope, name)? else { continue };
            let miss = match ledger
                .record(&self.identity_of(&scope, ledger)?.checkout, name)?
                .filter(|held| !held.disabled)
            {
                _ if !locked.is_enabled() => Lookup::Disabled(not_in_place(&scope, name, &locked)),
                Some(held) => return Ok(Lookup::Installed(Box::new(Installed { name: name.clone(), scope, held }))),
                None => Lookup::Unsynced(not_in_place(&scope, name, &locked), Box::new(scope), name.clone()),
            };
            missed.get_or_insert(miss);
        }
        Ok(missed.unwrap_or(Lookup::Unknown))
    }

    pub(crate) fn inspected(&self, ledger: &Ledger, typed: &str) -> Result<Inspected> {
        let name = SkillName::from_words(typed).map_err(|error| error.recode(Code::Usage))?;
        let Installed { name, scope, held } = match self.seek(ledger, &name)? {
            Lookup::Installed(installed) => *installed,
            Lookup::Disabled(error) | Lookup::Unsynced(error, ..) => return Err(error),
            Lookup::Unknown => return Err(self.not_installed(&name, typed)),
        };
        let (folder, files, strays) = match held.folders.first().map(|recorded| scope.recorded(recorded)) {
            Some(folder) => {
                scope.check_path(&folder, &mut Vec::new())?;
                (folder.clone(), files_in(&folder)?.ok_or_else(|| lost(&name))?, Vec::new())
            }
            None => self.cached_copy(&name, &held)?,
        };
        let mut subject = as_installed(&scope, &name, &held);
        let digest = files.digest();
        if digest != held.base {
            subject.digest = Some(digest);
            subject.drifted_from = Some(held.digest);
        }
        let places = |path: &str| locate(&self.scope.project, &scope.machine.home, path);
        let asks = skill_file(&files).map(|skill| skill.permissions).unwrap_or_default();
        let written = self.written_paths(&asks, &self.scope.project);
        let asks = asks.iter().filter_map(|ask| Permission::parse_for_script(ask, &places).ok()).collect();
        Ok(Inspected { name, scope, held, folder, files, strays, subject, asks, written })
    }

    fn not_installed(&self, name: &SkillName, typed: &str) -> Error {
        let known =
            Vec::from_iter(self.scopes().flat_map(|scope| LockSummary::all_in(&scope).unwrap_or_default().into_keys()));
        let near = did_you_mean(typed, known.iter().map(SkillName::as_str));
        let lists = "`skillhold list` shows the project's skills, and `skillhold list -g` the user's";
        Error::new(Code::NotFound, format!("the skill `{name}` is not installed"))
            .hint(near.as_deref().unwrap_or(lists))
    }

    /// The copy of a routed skill, made true: its folder, its files, and what else is there.
    fn cached_copy(&self, name: &SkillName, held: &InstallRecord) -> Result<(PathBuf, Folder, Vec<PathBuf>)> {
        let copy = real_path(&copy_folder(&self.settings.folders.cache, held.stored_copy())).join(name.as_str());
        if let Some(files) = files_in(&copy).ok().flatten().filter(|files| files.digest() == held.stored_copy()) {
            return Ok((copy, files, Vec::new()));
        }
        let files = self.store.get(held.stored_copy())?.ok_or_else(|| lost(name))?.as_source();
        if let Some(moved_to) = self.restore_copy(name, &files, &copy)? {
            self.ui.notice(&notice_of_moved_edits(name, &moved_to));
        }
        let there = files_in(&copy)?.unwrap_or_default().files.into_keys();
        let strays = there.filter(|path| !files.files.contains_key(path)).map(|path| copy.join(path)).collect();
        Ok((copy, files, strays))
    }
}

pub(crate) fn files_in(folder: &Path) -> Result<Option<Folder>> {
    Ok(Item::read_without_litter(folder)?.as_folder().map(|files| Folder::clone(files)))
}

/// Why a skill that the lock has cannot be used.
pub(crate) fn not_in_place(scope: &Scope, name: &SkillName, locked: &LockSummary) -> Error {
    let (why, hint) = match locked.is_enabled() {
        true => ("is locked, and not installed here", format!("{} installs it", scope.command("sync"))),
        false => ("is disabled", format!("{} puts it back", scope.command(&format!("enable {name}")))),
    };
    Error::new(Code::NotFound, format!("the skill `{name}` {why}")).hint(hint)
}
