//! What a skill lacks in a host, however well that loads it: paths that lead nowhere, and skills that it needs.

use std::collections::BTreeSet;

use skillhold_install::{Host, LockEntry, Scope, State};
use skillhold_model::SkillName;
use skillhold_model::text::some_of;

use super::pairs::reaches;
use super::remark::{Remark, RemarkCode, RemarkSeverity};

const MOST_NAMED: usize = 4;

pub(super) fn unmet_needs(scope: &Scope, state: &State, locked: &LockEntry, host: Host) -> Vec<Remark> {
    let dead = BTreeSet::from_iter(locked.pin.all_references().flat_map(|references| &references.dead));
    let dead = (!dead.is_empty()).then(|| {
        let cause = format!("it names paths that work only in its source: {}", some_of(dead, MOST_NAMED));
        Remark::new(RemarkSeverity::Warning, RemarkCode::DeadPath, cause)
            .fix("if it is part of a plugin, add that with `--plugin`; otherwise tell its author")
    });
    let lacking = locked.pin.needs().into_iter().filter_map(|need| lack_of(scope, state, locked, need, host));
    dead.into_iter().chain(lacking).collect()
}

fn lack_of(scope: &Scope, state: &State, needy: &LockEntry, need: &SkillName, host: Host) -> Option<Remark> {
    let has = |name: &SkillName, locked: &LockEntry| {
        locked.request.enabled && reaches(&locked.request, &locked.layout(scope, name), host, scope)
    };
    // A skill of a plugin answers to its name, but is not at the path of a sibling.
    let is_in_plugin = |(name, locked): (&SkillName, &LockEntry)| {
        let mut skills = locked.pin.skill_parts();
        skills.any(|skill| skill == need.as_str()) && locked.request.source == needy.request.source && has(name, locked)
    };
    let is_gone = |locked: &LockEntry| locked.layout(scope, need).paths().any(|path| !path.exists());
    let (state, fix) = match state.lock.get(need) {
        None if !needy.pin.reached().contains(need) && state.lock.iter().any(is_in_plugin) => return None,
        None => ("is not installed", format!("add `{need}`, or add this again without `--no-deps`")),
        Some(locked) if !locked.request.enabled => {
            ("is disabled", format!("run {}", scope.command(&format!("enable {need}"))))
        }
        Some(locked) if !has(need, locked) => {
            ("is not installed for this host", format!("add `{need}` again with `-a {host}`"))
        }
        Some(locked) if is_gone(locked) => ("is not where it should be", format!("run {}", scope.command("sync"))),
        Some(_) => return None,
    };
    let cause = format!("it needs `{need}`, which {state}");
    Some(Remark::new(RemarkSeverity::Warning, RemarkCode::UnmetNeed, cause).fix(fix))
}
