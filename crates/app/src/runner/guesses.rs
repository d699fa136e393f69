//! What a failed script may have lacked, where the sandbox saw it reach for nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use skillhold_audit::{Need, SkillAudit};
use skillhold_model::RelPath;
use skillhold_permit::{Permission, PermissionKind, PermissionScope};
use skillhold_sandbox::View;
use skillhold_store::Folder;

use super::files::argument_paths;
use super::{Prepared, RunOptions};
use crate::context::Context;
use crate::inventory::Inspected;
use crate::permits::is_withheld;

const SECRET_SIGNS: [&str; 4] = ["dotenv", ".git/config", "mcp.json", "git remote"];

/// What the script's text and its arguments suggest that it needs.
pub(super) fn likely_needs(
    cx: &Context<'_>,
    Prepared { text, .. }: &Prepared,
    run: &RunOptions,
    view: &View,
) -> impl Iterator<Item = Permission> {
    let text = String::from_utf8_lossy(text);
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
    let unseen = argument_paths(cx, run).into_iter().filter(|path| path.exists() && !view.shows(path));
    needs.extend(unseen.filter(|path| !path.starts_with("/dev/null")).map(|path| to_read(cx, view, path)));
    needs.into_iter()
}

/// The permission that would show `path`.
pub(super) fn to_read(cx: &Context<'_>, view: &View, path: PathBuf) -> Permission {
    match path.starts_with(&cx.scope.project) && !cx.gate().project_holds_home {
        true if view.shows(&cx.scope.project) => PermissionKind::SecretsRead.into(),
        true => PermissionKind::ProjectRead.into(),
        false => Permission::new(PermissionKind::HomeRead, PermissionScope::Path(path)),
    }
}

/// Where refused writes cannot be seen: whether the script may have failed for want of writing.
pub(super) fn seems_to_write(errors: &str, Prepared { skill, script, .. }: &Prepared) -> bool {
    if !errors.is_empty() {
        return ["read-only file system", "operation not permitted"]
            .iter()
            .any(|sign| errors.to_lowercase().contains(sign));
    }
    audit_alone(skill, script).iter().any(|inspection| inspection.needs.contains_key(&Need::Writing))
}

/// What the audit sees in `script`, without the rest of its skill.
pub(super) fn audit_alone(skill: &Inspected, script: &RelPath) -> Vec<SkillAudit> {
    let alone = Folder::from_iter(skill.files.files.get(script).map(|file| (script.clone(), file.clone())));
    skillhold_audit::inspect(&[("", &alone)])
}
