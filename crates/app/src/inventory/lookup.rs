//! One installed skill, found by its name with no index, and what it is at this moment.

use std::path::{Path, PathBuf};

use skillhold_install::{
    LockEntry, LockSummary, PublishedFolder, Scope, Source, as_installed_copy, as_written, holder_of, locate,
    real_path, skill_file,
};
use skillhold_model::envelope::Provenance;
use skillhold_model::{Code, Digest, Error, OrLog, Result, SKILL_MD, SkillName, did_you_mean, err};
use skillhold_permit::{Permission, Signature, Subject};
use skillhold_store::{Folder, InstallRecord, Item, Ledger};

use super::borrowed::record_in_use;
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
        let Some(mut locked) = LockSummary::of(&scope, name)? else { continue };
        let held = record_in_use(&cx.store, ledger, &scope, &cx.identity_of(&scope, ledger)?, name)?;
        locked.follow(held.as_ref());
        let miss = match held.filter(|held| !held.disabled) {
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
    match find_installed(cx, ledger, &name)? {
        Lookup::Installed(installed) => inspect(cx, *installed),
        Lookup::Disabled(error) | Lookup::Unsynced(error, ..) => Err(error),
        Lookup::Unknown => Err(not_installed(cx, &name, typed)),
    }
}

/// Whether `typed` is a path, as no name is.
pub(crate) fn is_folder_word(typed: &str) -> bool {
    typed.contains(['/', '\\']) || matches!(typed, "." | "..")
}

/// The real folder of the skill at the path `typed`, which may be that of its `SKILL.md`.
pub(crate) fn typed_folder(cx: &Context<'_>, typed: &str) -> PathBuf {
    holder_of(real_path(&cx.absolute(Path::new(typed))))
}

/// As [`inspect_installed`], for what a person typed, which may also be the folder of a skill that is being written.
pub(crate) fn inspect_named_or_folder(cx: &Context<'_>, ledger: &Ledger, typed: &str) -> Result<Inspected> {
    if !is_folder_word(typed) {
        return inspect_installed(cx, ledger, typed);
    }
    let folder = typed_folder(cx, typed);
    if !folder.join(SKILL_MD).is_file() {
        return Err(err!(NotFound, "there is no {SKILL_MD} in `{typed}`").hint("name a skill's own folder"));
    }
    let files = PublishedFolder::read(&folder, None)?.files;
    let declared = skill_file(&files).map_err(|error| error.in_file(format!("{typed}/{SKILL_MD}")))?.name;
    let own = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = SkillName::from_words(declared.as_deref().unwrap_or(&own))?;
    match find_installed(cx, ledger, &name)? {
        Lookup::Installed(one)
            if one.held.in_place.iter().chain(&one.held.folders).any(|path| one.scope.recorded(path) == folder) =>
        {
            inspect(cx, *one)
        }
        _ => inspect(cx, Installed { name, scope: cx.scope.clone(), held: record_of_folder(&folder, files.digest()) }),
    }
}

/// What the policy judges a skill by that no plan has installed.
pub(crate) fn record_of_folder(folder: &Path, digest: Digest) -> InstallRecord {
    let source = skillhold_model::slashed(folder);
    InstallRecord { source, in_place: Some(folder.to_owned()), ..InstallRecord::of(digest) }
}

/// The same for one that the lock has.
pub(crate) fn claimed_record(scope: &Scope, LockEntry { request, pin, .. }: &LockEntry) -> InstallRecord {
    let source = request.source.to_string();
    let in_place = scope.linked_folder(request, pin);
    InstallRecord { source, base: pin.installed(), patch: pin.patch, in_place, ..InstallRecord::of(pin.digest) }
}

fn inspect(cx: &Context<'_>, Installed { name, scope, held }: Installed) -> Result<Inspected> {
    let real = |recorded: Option<&PathBuf>| recorded.map(|recorded| scope.recorded(recorded));
    let (folder, files, strays) = match (real(held.in_place.as_ref()), real(held.folders.first())) {
        (Some(folder), _) => {
            scope.check_path(&folder, &mut Vec::new())?;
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
        digest: Some(held.patch.map_or(held.digest, |_| held.base)),
        drifted_from: held.patch.map(|_| held.digest),
        origin: held.origin.clone().or_else(claimed),
        is_proven: held.origin.is_some(),
        signature: held.patch.map(|_| Signature::Broken("the project has patched it".into())),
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
