//! What to tell the user after a run: what the script went without, and how to give it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use skillhold_audit::Need;
use skillhold_install::real_path;
use skillhold_model::text::some_of;
use skillhold_permit::{Decision, Permission, PermissionKind, PermissionScope};
use skillhold_sandbox::{ExceededLimit, JobExit, View};
use skillhold_store::Folder;

use super::ending::RunReport;
use super::files::{ProjectAccess, project_access};
use super::{Prepared, RunOptions, real_cwd};
use crate::context::Context;
use crate::permits::is_withheld;

const MOST_NAMED: usize = 12;
const SECRET_SIGNS: [&str; 4] = ["dotenv", ".git/config", "mcp.json", "git remote"];

/// Whether the script may have failed for want of writing: by its errors where those were kept, else by its code.
fn writes(ran: &RunReport, Prepared { skill, script, .. }: &Prepared) -> bool {
    if !ran.stderr.is_empty() {
        return ran.stderr.to_lowercase().contains("read-only file system");
    }
    let alone = Folder::from_iter(skill.files.files.get(script).map(|file| (script.clone(), file.clone())));
    skillhold_audit::inspect(&[("", &alone)]).iter().any(|inspection| inspection.needs.contains_key(&Need::Writing))
}

pub(super) fn notes(cx: &Context<'_>, Prepared { skill, claims, .. }: &Prepared, ended: &JobExit) -> Vec<String> {
    let name = &skill.name;
    let has_failed = ended.code != 0;
    let mut notes = Vec::new();
    if !ended.refused.is_empty() {
        let locked = ended.refused.iter().map(|path| cx.scope.show(Path::new(path)));
        notes.push(format!("no grant lets a script make or move {}", some_of(locked, 4)));
    }
    if ended.excess == Some(ExceededLimit::Time) {
        notes.push("the script ran out of time, which `run --timeout` sets".into());
    }
    if !ended.discarded.is_empty() {
        let paths = some_of(&ended.discarded, 4);
        let verb = if ended.discarded.len() == 1 { "was" } else { "were" };
        notes.push(format!(
            "{paths} {verb} in the script's own scratch folder, which is gone; have it write to the project"
        ));
    }
    if has_failed && skill.subject.drifted_from.is_some() && skill.held.in_place.is_none() {
        notes.push(format!(
            "`{name}` has been edited, so what was granted before that does not count; \
             `skillhold diff {name}` shows how"
        ));
    }
    if has_failed && claims.allows(PermissionKind::ProjectWrite) && project_access(cx, claims) != ProjectAccess::Write {
        notes.push("the project cannot be written while it cannot be read, nor if it holds your home folder".into());
    }
    notes
}

/// What was asked or reached for is always told of, and the rest when the script has failed by itself.
pub(super) fn tell_withheld(
    cx: &Context<'_>,
    ran: &mut RunReport,
    prepared: &Prepared,
    run: &RunOptions,
    view: &View,
    turned_away: Vec<(Permission, Decision)>,
) {
    let gate = cx.gate();
    let claims = &prepared.claims;
    let mut withheld: BTreeMap<Permission, Decision> = turned_away.into_iter().collect();
    // A signal from the user is no failure.
    let has_failed = !matches!(ran.exit_code, 0 | 130 | 143);
    let asked = claims.all.iter().filter(|(one, claim)| {
        claim.is_asked && !claim.decision.allows() && (has_failed || one.capability != PermissionKind::ProjectRead)
    });
    withheld.retain(|tried, _| !asked.clone().any(|(ask, _)| ask.covers(tried)));
    withheld.extend(asked.map(|(permission, claim)| (permission.clone(), claim.decision.clone())));
    if has_failed {
        let is_default_limit = ran.limit.is_some_and(|limit| limit != ExceededLimit::Time || run.timeout.is_none());
        let wants =
            [(is_default_limit, PermissionKind::ExceedLimits), (writes(ran, prepared), PermissionKind::ProjectWrite)];
        let wanted = wants.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, one)| one.into());
        for permission in likely_needs(cx, prepared, run, view).chain(wanted) {
            let decision = gate.decide_with(&permission, &claims.subject, &claims.grants);
            withheld.entry(permission).or_insert(decision);
        }
        withheld.retain(|_, decision| !decision.allows());
        let others = claims.all.iter().filter(|(one, claim)| {
            ran.limit.is_none() && one.scope.is_none() && !claim.decision.allows() && !withheld.contains_key(one)
        });
        ran.closed =
            others.map(|(one, claim)| gate.ruling(&claims.subject, one, &claim.decision, false).permission).collect();
    }
    let ruling = |(permission, decision): (&Permission, &Decision)| {
        gate.ruling(
            &claims.subject,
            permission,
            decision,
            claims.all.get(permission).is_some_and(|claim| claim.is_asked),
        )
    };
    ran.withheld = withheld.iter().take(MOST_NAMED).map(ruling).collect();
}

/// What the script's text and its arguments suggest that it needs.
fn likely_needs(
    cx: &Context<'_>,
    Prepared { text, .. }: &Prepared,
    run: &RunOptions,
    view: &View,
) -> impl Iterator<Item = Permission> {
    let text = String::from_utf8_lossy(text);
    let cwd = real_cwd(cx);
    let words: BTreeSet<&str> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    let names = cx.settings.environment.0.keys().filter_map(|name| name.to_str());
    let names = names.filter(|name| words.contains(name) && is_withheld(name));
    let mut needs = Vec::from_iter(
        names.map(|name| Permission::new(PermissionKind::EnvRead, PermissionScope::Variable(name.into()))),
    );

    let names_env_file = text
        .match_indices(".env")
        .any(|(at, _)| text.get(..at).is_some_and(|before| before.ends_with(['"', '\'', ' ', '/'])));
    needs.extend(
        (names_env_file || SECRET_SIGNS.iter().any(|sign| text.contains(sign)))
            .then(|| PermissionKind::SecretsRead.into()),
    );
    // The script has a loopback of its own, so the proxy never hears of these.
    let all = run.words().join(" ") + " " + &text;
    let local = ["http://localhost:", "http://127.0.0.1:"].into_iter().flat_map(|start| {
        let ports = all.split(start).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        ports.filter_map(move |port| {
            Permission::parse(&format!("network.connect:{start}{port}"), &|path| path.into()).ok()
        })
    });
    needs.extend(local);
    for word in run.words() {
        let value = word.strip_prefix('-').and_then(|option| Some(option.split_once('=')?.1));
        let path = real_path(&cwd.join(value.unwrap_or(&word)));
        if path.exists() && !path.starts_with("/dev/null") && !view.shows(&path) {
            let is_projects = path.starts_with(&cx.scope.project) && view.shows(&cx.scope.project);
            needs.push(if is_projects {
                PermissionKind::SecretsRead.into()
            } else {
                Permission::new(PermissionKind::HomeRead, PermissionScope::Path(path))
            });
        }
    }
    needs.into_iter()
}
