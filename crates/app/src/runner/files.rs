//! The files that a script sees, by what it has been allowed.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use skillhold_install::{LockSummary, Scope, may_be_cloned, real_path};
use skillhold_model::OrLog;
use skillhold_permit::{Effect, Permission, PermissionKind, PermissionScope};
use skillhold_sandbox::{Toolchain, View};
use skillhold_store::disk;

use super::project::{Finds, VENVS};
use super::{Prepared, RunOptions};
use crate::context::Context;
use crate::inventory::Inspected;
use crate::permits::Claims;

pub(super) const DESKTOP_VARIABLES: [&str; 7] = [
    "BROWSER",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_CURRENT_DESKTOP",
    "XDG_RUNTIME_DIR",
];

/// What a script may do with the project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ProjectAccess {
    None,
    Read,
    /// It writes to a private layer, and someone is asked about that afterwards.
    Propose,
    Write,
}

fn path_variable<'a>(cx: &'a Context<'_>, name: &str) -> Option<&'a Path> {
    cx.settings.environment.0.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(Path::new)
}

pub(super) fn find_toolchain<'a>(cx: &'a Context<'_>) -> Toolchain<'a> {
    let project = &cx.scope.project;
    let is_venv = |folder: &PathBuf| folder.join("pyvenv.cfg").is_file();
    // Its code would run with the skill's grants, so it must not have come with a clone.
    let own = || VENVS.into_iter().map(|name| project.join(name)).filter(is_venv).find(|folder| !may_be_cloned(folder));
    let venv = path_variable(cx, "VIRTUAL_ENV").map(Path::to_owned).filter(is_venv).or_else(own);
    Toolchain { environment: &cx.settings.environment.0, home: &cx.scope.machine.home, project, venv }
}

pub(super) fn project_access(cx: &Context<'_>, claims: &Claims) -> ProjectAccess {
    // The home folder has the files that every shell runs when it starts.
    let writing = claims.all.get(&PermissionKind::ProjectWrite.into()).filter(|_| !cx.gate().project_holds_home);
    match claims.allows(PermissionKind::ProjectRead) {
        true if writing.is_some_and(|claim| claim.decision.allows()) => ProjectAccess::Write,
        true if writing.is_some_and(|claim| claim.decision.is_open()) => ProjectAccess::Propose,
        true => ProjectAccess::Read,
        false => ProjectAccess::None,
    }
}

/// The paths that the script's arguments may name, be they there or not.
pub(super) fn argument_paths(cx: &Context<'_>, run: &RunOptions) -> Vec<PathBuf> {
    let path = |word: &String| {
        let value = word.strip_prefix('-').and_then(|option| Some(option.split_once('=')?.1));
        real_path(&cx.settings.cwd.join(value.unwrap_or(word)))
    };
    run.words().iter().map(path).collect()
}

/// The view for a script with `access` to the project.
pub(super) fn sandbox_view(
    cx: &Context<'_>,
    Prepared { skill, siblings, script, text, claims, .. }: &Prepared,
    toolchain: &Toolchain<'_>,
    command: &[OsString],
    access: ProjectAccess,
) -> View {
    let project = &cx.scope.project;
    let home = &cx.scope.machine.home;
    let folders = &cx.settings.folders;
    let mut view = View::new(home);
    // A home folder can lie among the system's programs, as in `/usr/home`.
    if view.shows(home)
        && !claims.allowed(PermissionKind::HomeRead).any(|one| home.starts_with(one.path().unwrap_or(home)))
    {
        view.hide(home);
    }
    toolchain.open(command.first().map_or(Path::new(""), Path::new), &mut view);
    own_folder(&mut view, skill);
    siblings.iter().for_each(|path| view.read(path));
    match access {
        ProjectAccess::Write | ProjectAccess::Propose => view.stage(project, access == ProjectAccess::Write),
        ProjectAccess::Read => view.read(project),
        ProjectAccess::None if cx.gate().project_holds_home => {}
        ProjectAccess::None => view.hide(project),
    }
    open_elsewhere(cx, &mut view, claims, &skill.folder);
    view.hide(&folders.data);
    let of_grants = claims.grants.all.iter().filter_map(|grant| grant.written.as_ref());
    let names = cx.gate().written.iter().chain(&skill.written).chain(of_grants).map(PathBuf::as_path);
    names
        .chain(command.iter().skip(1).map(Path::new).filter(|path| path.is_absolute()))
        .for_each(|path| view.name(path));

    let reads = access >= ProjectAccess::Read;
    let mut finds = if reads { Finds::in_project(project) } else { Finds::default() };
    finds.open_main_repository(&mut view, project);
    if reads {
        // Node looks in each folder above a script, and a routed skill's are not the project's.
        view.link(Path::new("/node_modules"), &project.join("node_modules"));
    }
    if let Some(text) = with_unix_line_ends(command, text) {
        view.replace(&skill.folder.join(script), text);
    }
    if !claims.allows(PermissionKind::SecretsRead) {
        finds.hide_secrets(&mut view, project, &skill.folder);
    }
    if access == ProjectAccess::Propose {
        // Finding every lock takes time, and can wait until there are changes to judge. Git is told at once.
        view.lock(&project.join(".git"));
    } else if access == ProjectAccess::Write {
        finds.lock(&mut view, &cx.scope, &git_configs(cx));
        let ours =
            [&folders.config, &folders.cache, &cx.settings.binary, &skill.folder].into_iter().chain(&cx.gate().files);
        ours.chain(&toolchain.venv)
            .chain(&plain_named_skills(&cx.scope))
            .chain(&live_skills(&cx.scope))
            .for_each(|path| view.lock(path));
    }
    view
}

/// The files that configure git for every repository.
fn git_configs(cx: &Context<'_>) -> Vec<PathBuf> {
    let home = &cx.scope.machine.home;
    let config = path_variable(cx, "XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), Path::to_owned);
    let named = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].into_iter().filter_map(|name| path_variable(cx, name));
    let usual = [home.join(".gitconfig"), config.join("git/config"), "/etc/gitconfig".into()];
    named.map(Path::to_owned).chain(usual).collect()
}

/// Whether `path` can be opened for writing, with no way from there to Skillhold's decisions or past the project's locks.
pub(super) fn can_bound_writes(cx: &Context<'_>, skill_folder: &Path, path: &Path) -> bool {
    let folders = &cx.settings.folders;
    let project = Some(&cx.scope.project).filter(|_| !cx.gate().project_holds_home);
    let ours = [&folders.config, &folders.data, &folders.cache, &cx.settings.binary].into_iter().chain(project);
    let mut ours = ours.chain(&cx.gate().files).map(|own| real_path(own)).chain([skill_folder.to_owned()]);
    !cx.scope.machine.home.starts_with(path) && !ours.any(|own| own.starts_with(path) || path.starts_with(own))
}

fn open_elsewhere(cx: &Context<'_>, view: &mut View, claims: &Claims, own: &Path) {
    let gate = cx.gate();
    let home = &cx.scope.machine.home;
    // What is in the project is the project's permissions' to open.
    let is_elsewhere = |path: &&Path| gate.project_holds_home || !path.starts_with(&cx.scope.project);
    // A link may have taken the place of what was granted.
    let is_real = |path: &&Path| real_path(path) == *path;
    claims
        .allowed(PermissionKind::HomeRead)
        .map(|one| one.path().unwrap_or(home))
        .filter(is_elsewhere)
        .filter(is_real)
        .for_each(|path| view.read(path));
    for path in claims.allowed(PermissionKind::HomeWrite).filter_map(|one| one.path()).filter(is_real) {
        let reading = Permission::new(PermissionKind::HomeRead, PermissionScope::Path(path.to_owned()));
        if can_bound_writes(cx, own, path) && !gate.decide_with(&reading, &claims.subject, &claims.grants).is_final {
            // A script that keeps its state in a folder of its own expects to make that.
            if !path.exists() && path.extension().is_none() {
                disk::create_dirs(path).or_log();
            }
            view.write(path);
        }
    }
    claims
        .allowed(PermissionKind::SocketConnect)
        .filter_map(|one| one.path())
        .filter(is_real)
        .for_each(|path| view.connect(path));
    if claims.allows(PermissionKind::Desktop) {
        desktop_sockets(cx).iter().for_each(|path| view.connect(path));
        view.read(path_variable(cx, "XAUTHORITY").unwrap_or(&home.join(".Xauthority")));
    }
    // A rule can take a part out of a folder that is open, but not out of the skill, whose digest is of the whole.
    let strict = gate.policy.rules.iter().filter(|rule| rule.effect >= Effect::Prompt).map(|rule| &rule.permission);
    let refused = strict.filter(|one| claims.all.get(one).is_some_and(|claim| !claim.decision.allows()));
    refused.filter_map(|one| one.path()).filter(|path| !path.starts_with(own)).for_each(|path| view.hide(path));
}

fn desktop_sockets(cx: &Context<'_>) -> Vec<PathBuf> {
    let text = |name| path_variable(cx, name).and_then(Path::to_str);
    let runtime = path_variable(cx, "XDG_RUNTIME_DIR").unwrap_or(Path::new("/"));
    let screen = text("DISPLAY").and_then(|display| display.strip_prefix(':')?.split('.').next());
    let bus =
        text("DBUS_SESSION_BUS_ADDRESS").and_then(|address| address.split("path=").nth(1)?.split([',', ';']).next());
    let sockets = [
        screen.map(|number| format!("/tmp/.X11-unix/X{number}").into()),
        text("WAYLAND_DISPLAY").map(|name| runtime.join(name)),
        bus.map(PathBuf::from),
    ];
    sockets.into_iter().flatten().collect()
}

/// The installed skills in folders such as `skills/`, whose name alone does not lock them.
fn plain_named_skills(scope: &Scope) -> BTreeSet<PathBuf> {
    let hosts = skillhold_install::Host::all()
        .filter(|host| host.target().is_none() && !host.project_folder().starts_with('.'));
    let folders = hosts.map(|host| real_path(&scope.project.join(host.project_folder())));
    let names = std::cell::LazyCell::new(|| LockSummary::all_in(scope).unwrap_or_default());
    folders.filter(|folder| folder.is_dir() && names.keys().any(|name| folder.join(name.as_str()).exists())).collect()
}

/// The folders of the project's own skills, whose edits reach hosts with no plan.
fn live_skills(scope: &Scope) -> Vec<PathBuf> {
    let lock = skillhold_install::read_lock(scope).unwrap_or_default();
    lock.values().filter_map(|locked| scope.live_folder(&locked.request, &locked.pin)).collect()
}

/// A shell takes the CR of a Windows line end, and a byte-order mark, for part of a command.
fn with_unix_line_ends(command: &[OsString], text: &[u8]) -> Option<String> {
    let is_shell = command.first().and_then(|program| program.to_str()).is_some_and(|program| program.ends_with("sh"));
    let text = str::from_utf8(text).ok().filter(|text| is_shell && (text.len() as u64) < super::SCRIPT_BYTES)?;
    let is_from_windows =
        text.starts_with('\u{feff}') || text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    is_from_windows.then(|| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn own_folder(view: &mut View, skill: &Inspected) {
    view.read(&skill.folder);
    // Each host knows it by a name of its own.
    skill
        .held
        .links
        .iter()
        .map(|link| skill.scope.recorded(link))
        .filter(|link| real_path(link) == skill.folder)
        .for_each(|link| view.read(&link));
    // Python would run these in place of the files that the digest covers.
    let sources = skill.files.files.keys().filter(|path| path.as_str().ends_with(".py"));
    let compiled: BTreeSet<_> = sources.map(|path| skill.folder.join(path).with_file_name("__pycache__")).collect();
    // The user may install packages there, and a clone may not.
    let folders: BTreeSet<_> =
        skill.files.files.keys().flat_map(|path| Path::new(path.as_str()).ancestors().skip(1)).collect();
    let packages = folders.into_iter().map(|folder| skill.folder.join(folder).join("node_modules"));
    let cloned = Vec::from_iter(packages.filter(|path| path.exists() && may_be_cloned(path)));
    compiled.iter().chain(&cloned).chain(&skill.strays).for_each(|path| view.hide(path));
}
