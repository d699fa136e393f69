//! One installed skill, found by its name with no index, and what it is at this moment.

use std::path::{Path, PathBuf};

use skillhold_install::{
    LockSummary, PublishedFolder, Scope, Source, as_installed_copy, as_written, locate, real_path, skill_file,
};
use skillhold_model::envelope::Provenance;
use skillhold_model::{Code, Digest, Error, OrLog, Result, SkillName, did_you_mean, err};
use skillhold_permit::{Permission, Subject};
use skillhold_store::{Folder, InstallRecord, Item, Ledger};

use super::files::lost;
use super::routed_copy::{copy_folder, notice_of_moved_edits, restore_copy};
use crate::context::{Context, signature_of};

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

pub(crate) fn find_installed(cx: &Context<'_>, ledger: &Ledger, name: &SkillName) -> Result<Lookup> {
    let mut missed = None;
    for scope in cx.scopes() {
        let Some(locked) = LockSummary::of(&scope, name)? else { continue };
        let miss = match ledger.record(&cx.identity_of(&scope, ledger)?.checkout, name)?.filter(|held| !held.disabled) {
            _ if !locked.is_enabled() => Lookup::Disabled(not_in_place(&scope, name, &locked)),
            Some(held) => return Ok(Lookup::Installed(Box::new(Installed { name: name.clone(), scope, held }))),
            None => Lookup::Unsynced(not_in_place(&scope, name, &locked), Box::new(scope), name.clone()),
        };
        missed.get_or_insert(miss);
    }
    Ok(missed.unwrap_or(Lookup::Unknown))
}

pub(crate) fn inspect_installed(cx: &Context<'_>, ledger: &Ledger, typed: &str) -> Result<Inspected> {
    let name = SkillName::from_words(typed).map_err(|error| error.recode(Code::Usage))?;
    let Installed { name, scope, held } = match find_installed(cx, ledger, &name)? {
        Lookup::Installed(installed) => *installed,
        Lookup::Disabled(error) | Lookup::Unsynced(error, ..) => return Err(error),
        Lookup::Unknown => return Err(not_installed(cx, &name, typed)),
    };
    let real = |recorded: Option<&PathBuf>| recorded.map(|recorded| scope.recorded(recorded));
    let (folder, files, strays) = match (real(held.in_place.as_ref()), real(held.folders.first())) {
        (Some(folder), _) => {
            let PublishedFolder { files, left_out } = PublishedFolder::read(&folder, Some(held.base))?;
            let strays = left_out.iter().map(|path| folder.join(path)).collect();
            (folder, files, strays)
        }
        (_, Some(folder)) => {
            scope.check_path(&folder, &mut Vec::new())?;
            (folder.clone(), copy_in(cx, &folder, held.base)?.ok_or_else(|| lost(&name))?, Vec::new())
        }
        _ => cached_copy(cx, &name, &held)?,
    };
    let mut subject = as_recorded(&scope, &name, &held);
    let digest = files.digest();
    if digest != held.base {
        subject.digest = Some(digest);
        subject.drifted_from = Some(held.digest);
    }
    let places = |path: &str| locate(&cx.scope.project, &scope.machine.home, path);
    let asks = skill_file(&files).map(|skill| skill.permissions).unwrap_or_default();
    let written = written_paths(&cx.scope, &asks, &cx.scope.project);
    let asks = asks.iter().filter_map(|ask| Permission::parse_for_script(ask, &places).ok()).collect();
    Ok(Inspected { name, scope, held, folder, files, strays, subject, asks, written })
}

fn not_installed(cx: &Context<'_>, name: &SkillName, typed: &str) -> Error {
    let known =
        Vec::from_iter(cx.scopes().flat_map(|scope| LockSummary::all_in(&scope).unwrap_or_default().into_keys()));
    let near = did_you_mean(typed, known.iter().map(SkillName::as_str));
    let lists = "`skillhold list` shows the project's skills, and `skillhold list -g` the user's";
    err!(NotFound, "the skill `{name}` is not installed").hint(near.as_deref().unwrap_or(lists))
}

/// The copy of a routed skill, made true: its folder, its files, and what else is there.
fn cached_copy(cx: &Context<'_>, name: &SkillName, held: &InstallRecord) -> Result<(PathBuf, Folder, Vec<PathBuf>)> {
    let copy = real_path(&copy_folder(&cx.settings.folders.cache, held.stored_copy())).join(name.as_str());
    if let Some(files) =
        copy_in(cx, &copy, held.stored_copy()).ok().flatten().filter(|files| files.digest() == held.stored_copy())
    {
        return Ok((copy, files, Vec::new()));
    }
    let files = cx.store.get(held.stored_copy())?.ok_or_else(|| lost(name))?.as_source();
    if let Some(moved_to) = restore_copy(cx, name, &files, &copy)? {
        cx.ui.notice(&notice_of_moved_edits(name, &moved_to));
    }
    let there = files_in(&copy)?.unwrap_or_default().files.into_keys();
    let strays = there.filter(|path| !files.files.contains_key(path)).map(|path| copy.join(path)).collect();
    Ok((copy, files, strays))
}

/// The files in `folder`, which was installed with the digest `base`.
fn copy_in(cx: &Context<'_>, folder: &Path, base: Digest) -> Result<Option<Folder>> {
    let item = as_installed_copy(&cx.store, Item::read_without_litter(folder)?, folder, &[base]);
    Ok(item.as_folder().map(|files| Folder::clone(files)))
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
    err!(NotFound, "the skill `{name}` {why}").hint(hint)
}

/// The skill `name` as it was installed, whatever has become of a copy. One that is read in place is as it is now.
pub(crate) fn as_installed(scope: &Scope, name: &SkillName, held: &InstallRecord) -> Subject {
    let subject = as_recorded(scope, name, held);
    let read = |folder: &PathBuf| PublishedFolder::read(&scope.recorded(folder), Some(held.base)).or_log();
    match held.in_place.as_ref().and_then(read).filter(|now| now.files.digest() != held.base) {
        Some(PublishedFolder { files, .. }) => Subject {
            digest: Some(files.digest()),
            drifted_from: Some(held.digest),
            signature: Some(signature_of(&files)),
            ..subject
        },
        None => subject,
    }
}

fn as_recorded(scope: &Scope, name: &SkillName, held: &InstallRecord) -> Subject {
    let claimed =
        || Source::parse(&held.source).ok().map(|(source, _)| scope.origin(&source).join(source.subpath.as_str()));
    Subject {
        name: Some(name.clone()),
        digest: Some(held.digest),
        drifted_from: None,
        origin: held.origin.clone().or_else(claimed),
        is_proven: held.origin.is_some(),
        signature: None,
        findings: Vec::new(),
    }
}

/// The paths of the permissions `texts`, from `base` and with no link followed.
pub(crate) fn written_paths(scope: &Scope, texts: &[String], base: &Path) -> Vec<PathBuf> {
    let places = |path: &str| as_written(base, &scope.machine.home, path);
    texts.iter().filter_map(|text| Some(Permission::parse(text, &places).ok()?.path()?.to_owned())).collect()
}

pub(crate) fn provenance(name: &SkillName, source: &str, commit: Option<&String>, digest: Digest) -> Provenance {
    let commit = commit.map(|commit| format!("commit:{commit}"));
    Provenance::new(source, name.to_string(), commit.into_iter().chain([format!("sha256:{digest}")]))
}
