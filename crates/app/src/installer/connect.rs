//! `connect` and `disconnect`.

use std::path::Path;

use skillhold_install::connection::{self, Guard, Launcher, TOKEN_VARIABLE, TeamUrl};
use skillhold_install::{ConnectPlanner, Host, Hosts, Scope, ScopeKind, real_path};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::{Result, err};
use skillhold_os::programs::find_program;
use skillhold_os::shell;

use super::approval::{ChangeOptions, PlanOutcome, PlanReport, approve_and_apply};
use crate::context::Context;
use crate::inventory::hosts_to_connect;

const PROGRAM: &str = "skillhold";
/// A folder of each cache from which a launcher runs a package, and the command that installs one for good.
const CACHES: [(&str, &str); 2] = [("archive-v0", "uv tool install"), ("_npx", "npm install --global")];

/// How to install `program` for good, if it is in such a cache.
fn way_to_keep(program: &Path) -> Option<&'static str> {
    let program = real_path(program);
    CACHES.into_iter().find(|(folder, _)| program.iter().any(|part| part == *folder)).map(|(_, command)| command)
}

/// Whether a launcher has put `program` on the `PATH` for this one command, so that no host would find it there.
fn is_lent(program: &Path) -> bool {
    way_to_keep(program).is_some() || program.parent().is_some_and(|folder| folder.ends_with("node_modules/.bin"))
}

/// With `team`, the hosts ask that server in place of this program.
pub fn connect(
    cx: &Context<'_>,
    hosts: &Hosts,
    team: Option<TeamUrl>,
    guard: Guard,
    change: ChangeOptions,
) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    hosts.iter().try_for_each(|host| connection::require(*host))?;
    let hosts = if hosts.is_empty() { hosts_to_connect(&cx.scope, &workspace.state) } else { hosts.clone() };
    if hosts.is_empty() {
        let error = err!(Usage, "no host that can be connected was detected");
        return Err(error.hint("name one, as in `-a claude`"));
    }
    let launcher = Launcher { program: program_to_launch(cx)?, team, guard };
    let planner =
        ConnectPlanner { scope: &cx.scope, hosts: &hosts, launcher: Some(&launcher), replace: change.plan.replace };
    let mut proposal = planner.plan()?;
    if let Some(install) = way_to_keep(&cx.settings.binary).filter(|_| !proposal.is_empty()) {
        proposal.plan.warn(format!(
            "this skillhold is in a cache that may be cleared; keep it with `{install}`, and connect again"
        ));
    } else if cx.scope.kind == ScopeKind::Project && launcher.program != PROGRAM && !proposal.is_empty() {
        let warning = "this skillhold is not the one on the PATH, so the files name it by a path that teammates lack";
        proposal.plan.warn(warning);
    }
    if launcher.team.as_ref().is_some_and(TeamUrl::is_exposed) {
        proposal.plan.warn("over `http:`, the token crosses the network unencrypted");
    }
    for warning in guard_warnings(&cx.scope, &hosts, guard, !proposal.is_empty()) {
        proposal.plan.warn(warning);
    }
    let mut report = approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)?;
    if report.outcome == PlanOutcome::Applied {
        let token =
            format!("Put your token in {TOKEN_VARIABLE}; the server's operator makes one with `skillhold token add`");
        let connected = report.plan.steps.iter().flat_map(|step| &step.hosts);
        let starts = connected.map(|host| connection::first_start(&cx.scope, *host));
        report.next_steps = launcher.team.map(|_| token).into_iter().chain(starts).collect();
    }
    Ok(report)
}

/// What the user should know before `hosts` get `guard`. A host runs the hooks of both scopes, and obeys the stricter.
fn guard_warnings(scope: &Scope, hosts: &Hosts, guard: Guard, changes: bool) -> Vec<String> {
    if guard == Guard::On {
        return Vec::new();
    }
    let (other, whose, command) = match scope.kind {
        ScopeKind::Project => (ScopeKind::User, "your own", "connect -g"),
        ScopeKind::User => (ScopeKind::Project, "this project's", "connect"),
    };
    // In the home folder, the two scopes have the same files.
    let is_overruled =
        |host: &&Host| scope.project != scope.machine.home && connection::is_guarded(scope, other, **host);
    let overruled = hosts.iter().filter(is_overruled).map(|host| {
        let name = host.name();
        format!("{whose} settings keep the guard on in {name}; `skillhold {command} -a {host} --no-guard` turns it off")
    });
    let unconfined = "agents may run skills' scripts outside the sandbox, unless a `deny` rule needs it";
    changes.then(|| unconfined.to_owned()).into_iter().chain(overruled).collect()
}

/// Disconnects `hosts`, or with none every host.
pub fn disconnect(cx: &Context<'_>, hosts: &Hosts, change: ChangeOptions) -> Result<PlanReport> {
    let _lock = cx.hold()?;
    hosts.iter().try_for_each(|host| connection::require(*host))?;
    let hosts = if hosts.is_empty() { &connection::hosts() } else { hosts };
    let planner = ConnectPlanner { scope: &cx.scope, hosts, launcher: None, replace: change.plan.replace };
    let mut proposal = planner.plan()?;
    if cx.scope.kind == ScopeKind::Project
        && hosts.iter().any(|host| connection::has_server(&cx.scope, ScopeKind::User, *host))
    {
        proposal.plan.warn("the user's own settings have the router too; `-g` takes it out of those");
    }
    approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)
}

/// A project's files are shared, so they name the program by its name. The user's name its place
/// on the `PATH`, which outlasts an upgrade, since an editor may not have the shell's `PATH`.
pub(super) fn program_to_launch(cx: &Context<'_>) -> Result<String> {
    let binary = &cx.settings.binary;
    let on_path = find_program(&cx.settings.environment.0, PROGRAM);
    let path = match on_path.filter(|path| starts(path, binary) && !is_lent(path)) {
        Some(_) if cx.scope.kind == ScopeKind::Project || shell::SHARES_PATH => PROGRAM.into(),
        on_path => on_path.unwrap_or_else(|| binary.clone()),
    };
    let unnamed = |_| err!(UnsafePath, "the path `{}` is not UTF-8", binary.display());
    let program = skillhold_model::slashed(path.into_os_string().into_string().map_err(unnamed)?);
    let unquotable = || {
        err!(UnsafePath, "`{program}` cannot be written so that each shell of this system starts it")
            .hint("put its folder on the PATH, and run the command again")
    };
    shell::quote_program(&program).map(|_| program.clone()).ok_or_else(unquotable)
}

/// Whether `command` is `binary`, or the `.cmd` file by which npm starts it on Windows.
fn starts(command: &Path, binary: &Path) -> bool {
    let is_shim = command.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cmd"));
    let binary = real_path(binary);
    real_path(command) == binary || (is_shim && binary.starts_with(real_path(&command.with_file_name("node_modules"))))
}
