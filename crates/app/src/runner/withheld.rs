//! What to tell the user after a run: what the script went without, and how to give it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillhold_model::OrLog;
use skillhold_model::text::some_of;
use skillhold_permit::{Decision, Permission, PermissionKind, PermissionScope};
use skillhold_sandbox::{ExceededLimit, JobExit, Refusal, Sandbox, TempOutput, View};

use super::ending::RunReport;
use super::files::{ProjectAccess, argument_paths, can_bound_writes, project_access};
use super::guesses::{likely_needs, seems_to_write, to_read};
use super::output::Aftermath;
use super::{Prepared, RunOptions};
use crate::background;
use crate::context::Context;

const MOST_NAMED: usize = 12;
/// Of the files outside the project that a failed script looked for.
const MOST_READS: usize = 3;

/// What the sandbox was seen to keep from a script.
#[derive(Debug, Default)]
pub(super) struct Missed {
    /// The permissions that would have let it do its work.
    needed: BTreeSet<Permission>,
    /// Those that matter only if it has failed, since programs look for much that they can do without.
    wanted: BTreeSet<Permission>,
    /// Of those, the ones to name even if it has not.
    done_without: BTreeSet<Permission>,
    unwritten: BTreeSet<String>,
    /// Of those, the ones that no grant opens.
    locked: BTreeSet<String>,
    notes: Vec<String>,
    /// Whether it was refused anything while it ran, which may be why it failed.
    was_hindered: bool,
}

fn at_path(capability: PermissionKind, path: &Path) -> Permission {
    Permission::new(capability, PermissionScope::Path(path.to_owned()))
}

impl Missed {
    /// `view` has the locks of a run that may write.
    pub(super) fn of(cx: &Context<'_>, prepared: &Prepared, run: &RunOptions, ended: &JobExit, view: &View) -> Self {
        let mut missed = Self::default();
        let words = std::cell::LazyCell::new(|| run.words().join(" ") + " " + &String::from_utf8_lossy(&prepared.text));
        let is_in_project = |path: &Path| path.starts_with(&cx.scope.project) && !cx.gate().project_holds_home;
        for refusal in &ended.refused {
            match refusal {
                Refusal::Write(path) | Refusal::Create(path) if is_in_project(path) => {
                    missed.write(cx, path, view.lets_write(path).then(|| PermissionKind::ProjectWrite.into()));
                }
                Refusal::Write(path) | Refusal::Create(path) => {
                    // It may have been stopped on its way to a deeper path.
                    let named =
                        argument_paths(cx, run).into_iter().find(|named| named.starts_with(path) && path.is_dir());
                    missed.write_elsewhere(cx, prepared, named.as_ref().unwrap_or(path));
                }
                Refusal::Discarded(path) => missed.write_elsewhere(cx, prepared, path),
                Refusal::Foreign(path) => {
                    let path = cx.scope.show(path);
                    missed
                        .notes
                        .push(format!("{path} has another owner or group, so only `run --in-place` can change it"));
                    missed.unwritten(path, None);
                }
                Refusal::Listen(port) => {
                    let port = if *port == 0 { "a port".to_owned() } else { format!("port {port}") };
                    missed.notes.push(format!("the script wanted to serve on {port}, and nothing can reach it there"));
                    missed.needed.insert(PermissionKind::NetworkListen.into());
                }
                Refusal::Memory => drop(missed.wanted.insert(PermissionKind::ExceedLimits.into())),
                Refusal::Socket(path) => drop(missed.wanted.insert(at_path(PermissionKind::SocketConnect, path))),
                Refusal::Read(path) if missed.wanted.len() < MOST_READS && is_meant(cx, path, &words) => {
                    let permission = to_read(cx, view, path.clone());
                    // A script that does without one of the user's files gives another result than it would outside.
                    let is_users = path.starts_with(&cx.scope.machine.home) || is_in_project(path);
                    missed.done_without.extend((is_users && path.is_file()).then(|| permission.clone()));
                    missed.wanted.insert(permission);
                }
                Refusal::Start(path) => {
                    missed.notes.push(format!(
                        "the basic level cannot start {}, which is new and lies beside closed files",
                        cx.scope.show(path)
                    ));
                    missed.wanted.extend(is_in_project(path).then(|| PermissionKind::SecretsRead.into()));
                }
                Refusal::Read(_) => {}
            }
        }
        missed.was_hindered = missed.has_lost_work() || !missed.wanted.is_empty();
        missed
    }

    pub(super) fn has_lost_work(&self) -> bool {
        !self.needed.is_empty() || !self.unwritten.is_empty()
    }

    /// `permission` is the one that would have let it be written, if the lack of one was the cause.
    pub(super) fn unwritten(&mut self, path: String, permission: Option<Permission>) {
        self.unwritten.insert(path);
        self.needed.extend(permission);
    }

    /// With no `permission`, the path is locked.
    pub(super) fn write(&mut self, cx: &Context<'_>, path: &Path, permission: Option<Permission>) {
        // LibreOffice is stopped at its lock, and never comes to the document.
        let name = path.file_name().and_then(|name| name.to_str()?.strip_prefix(".~lock.")?.strip_suffix('#'));
        let path = &name.map_or_else(|| path.to_owned(), |name| path.with_file_name(name));
        self.locked.extend(permission.is_none().then(|| cx.scope.show(path)));
        self.unwritten(cx.scope.show(path), permission);
    }

    /// The narrowest grant is for the path if it exists, else for the first folder to be made, else for its folder.
    pub(super) fn write_elsewhere(&mut self, cx: &Context<'_>, prepared: &Prepared, path: &Path) {
        let first_missing = path.ancestors().take_while(|folder| !folder.exists()).last();
        let narrowest = match first_missing {
            None => Some(path),
            Some(missing) if missing != path => Some(missing),
            Some(_) => path.parent(),
        };
        // What a program keeps in `/tmp` is one thing, however deep.
        let mut choices = TempOutput::entry(path).filter(|entry| entry.exists()).into_iter().chain(narrowest);
        let narrowest = choices.find(|folder| can_bound_writes(cx, &prepared.skill.folder, folder));
        self.write(cx, path, narrowest.map(|folder| at_path(PermissionKind::HomeWrite, folder)));
    }
}

/// Programs look for their settings all over, so a file counts only if the script or its arguments name it.
fn is_meant(cx: &Context<'_>, path: &Path, words: &str) -> bool {
    let parts = path.strip_prefix(&cx.scope.machine.home).ok().and_then(|inner| inner.iter().next());
    let is_users = parts.is_some_and(|first| !first.as_encoded_bytes().starts_with(b".")) && path.is_file();
    let name = path.file_name().map(|name| name.to_string_lossy()).unwrap_or_default();
    let is_part_of_a_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    is_users || words.split(|c| !is_part_of_a_name(c)).any(|word| word == name)
}

impl Aftermath<'_> {
    /// What was asked for or refused is always told of, and the rest only when the script has failed by itself.
    pub(super) fn tell(mut self, ended: &JobExit, view: &View, turned_away: Vec<(Permission, Decision)>) -> RunReport {
        // A signal from the user is no failure.
        let has_failed = !matches!(ended.code, 0 | 130 | 143);
        self.add_notes(ended, has_failed);
        let Self { cx, run, prepared, mut ran, missed } = self;
        let gate = cx.gate();
        let claims = &prepared.claims;
        let is_explained = missed.was_hindered || !turned_away.is_empty() || ran.limit.is_some();
        let mut withheld: BTreeMap<Permission, Decision> = turned_away.into_iter().collect();
        let asked = claims.all.iter().filter(|(one, claim)| {
            claim.is_asked && !claim.decision.allows() && (has_failed || one.capability != PermissionKind::ProjectRead)
        });
        withheld.retain(|tried, _| !asked.clone().any(|(ask, _)| ask.covers(tried)));
        withheld.extend(asked.map(|(permission, claim)| (permission.clone(), claim.decision.clone())));

        if missed.has_lost_work() {
            ran.mark_incomplete();
        }
        // One grant for a folder covers what is in it.
        let is_covered = |one: &Permission| missed.needed.iter().any(|other| other != one && other.covers(one));
        let mut lacking = BTreeSet::from_iter(missed.needed.iter().filter(|one| !is_covered(one)).cloned());
        lacking.extend(missed.done_without);
        lacking.extend(ended.has_lost_leftovers().then(|| PermissionKind::NetworkListen.into()));
        if has_failed {
            let is_default_limit = ran.limit.is_some_and(|limit| limit != ExceededLimit::Time || run.timeout.is_none());
            lacking.extend(is_default_limit.then(|| PermissionKind::ExceedLimits.into()));
            lacking.extend(missed.wanted);
        }
        if has_failed && !is_explained {
            lacking.extend(likely_needs(cx, prepared, run, view));
            let writes = !Sandbox::WATCHES && seems_to_write(&ran.stderr, prepared);
            lacking.extend(writes.then(|| PermissionKind::ProjectWrite.into()));
        }
        for permission in lacking {
            let decided = claims.all.get(&permission).map(|claim| claim.decision.clone());
            let decision = decided.unwrap_or_else(|| gate.decide_with(&permission, &claims.subject, &claims.grants));
            withheld.entry(permission).or_insert(decision);
        }
        withheld.retain(|_, decision| !decision.allows());
        if has_failed && ran.limit.is_none() {
            let others = claims
                .all
                .iter()
                .filter(|(one, claim)| one.scope.is_none() && !claim.decision.allows() && !withheld.contains_key(one));
            ran.closed = others.map(|(one, _)| one.as_typed()).collect();
        }
        let ruling = |(permission, decision): (&Permission, &Decision)| {
            let is_asked = claims.all.get(permission).is_some_and(|claim| claim.is_asked);
            gate.ruling(&claims.subject, permission, decision, is_asked)
        };
        ran.withheld = withheld.iter().take(MOST_NAMED).map(ruling).collect();
        ran.unwritten = missed.unwritten.into_iter().collect();
        ran
    }

    fn add_notes(&mut self, ended: &JobExit, has_failed: bool) {
        let cx = self.cx;
        let Prepared { skill, claims, .. } = &*self.prepared;
        let name = &skill.name;
        let is_troubled = has_failed || self.missed.has_lost_work();
        let notes = &mut self.ran.notes;
        notes.append(&mut self.missed.notes);
        if !self.missed.locked.is_empty() {
            let (paths, way) = (some_of(&self.missed.locked, 4), PermissionKind::NoSandbox);
            notes.push(format!("no grant lets a script change {paths} from a sandbox; `run --no-sandbox` needs {way}, and gives it all your rights"));
        }
        if ended.excess == Some(ExceededLimit::Time) {
            notes.push("the script ran out of time, which `run --timeout` sets".into());
        }
        if ended.has_lost_leftovers() {
            notes.push(format!("what the script left running was ended: {}", some_of(&ended.leftovers, 4)));
        }
        let serves = claims.allows(PermissionKind::NetworkListen);
        if serves && !Sandbox::WATCHES {
            notes.push(format!("the sandbox of this system cannot give {}", PermissionKind::NetworkListen));
        }
        // Each run has a sandbox of its own, so a skill's script for stopping its server does not find that.
        let mut earlier = background::list(cx).or_log().into_iter().flatten();
        if ended.background.is_none() && earlier.any(|run| run.name == *name) {
            notes.push(format!(
                "an earlier run of `{name}` is still in the background; `skillhold run --stop {name}` ends it"
            ));
        }
        let writable =
            claims.allowed(PermissionKind::HomeWrite).map(|one| one.path().unwrap_or(&cx.scope.machine.home));
        let too_wide = writable.filter(|path| !can_bound_writes(cx, &skill.folder, path)).map(PathBuf::from);
        notes.extend(too_wide.map(|path| {
            format!("{} is not opened for writing, since it overlaps your home folder's top, the project or Skillhold's files", path.display())
        }));
        if is_troubled && skill.subject.drifted_from.is_some() && skill.held.in_place.is_none() {
            notes.push(format!(
                "`{name}` has been edited, so what was granted before that does not count; \
                 `skillhold diff {name}` shows how"
            ));
        }
        if is_troubled
            && claims.allows(PermissionKind::ProjectWrite)
            && project_access(cx, claims) != ProjectAccess::Write
        {
            notes
                .push("the project cannot be written while it cannot be read, nor if it holds your home folder".into());
        }
    }
}
