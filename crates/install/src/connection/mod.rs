//! What lets a host reach the router: the MCP server, the hooks and the router skill.
//!
//! Nothing records a connection but the host's own files, so a teammate's clone is connected too,
//! and `disconnect` works in it.

mod document;
mod plugin_slot;
mod slot;
mod table;
mod team;

use std::path::PathBuf;

use serde_json::Value;
use skillhold_model::text::some_of;
use skillhold_model::{Code, OrLog, RelPath, Result, SKILL_MD, SkillName, err};
use skillhold_os::shell;
use skillhold_store::{File, Folder};

use self::table::{CLAUDE_STATE, ConnectionRow, EntrySpec, ROWS};
use crate::text_file::TextFile;
use crate::{Host, Hosts, Scope, ScopeKind, real_path};

pub(crate) use self::plugin_slot::{DISABLED_SERVERS, PluginSlot, hook_mark};
pub(crate) use self::slot::{Slot, SlotOwner};
pub use self::table::{DenialFormat, PromptReplyFormat};
pub(crate) use self::team::is_remote;
pub use self::team::{TOKEN_VARIABLE, TeamUrl};

/// The server's name in every host.
const SERVER: &str = "skillhold";
/// Cursor puts the project's folder in its place.
const WORKSPACE: &str = "${workspaceFolder}";
/// Codex tells its model nothing of a skill but its name.
pub(crate) const ROUTER_SKILL: &str = "find-a-skill-for-any-task";
const ROUTER_SKILL_MARK: &str = "written-by: skillhold connect";

/// Ends a hook's command, since hosts block a prompt or a tool call when a hook fails, as for a teammate with no
/// Skillhold. In sh and PowerShell, `#` starts a comment. In cmd, all before `||` is arguments, which `hook` ignores.
const NEVER_FAILS: &str = "; exit 0 # || exit 0";
/// The ending in the files that 0.1.0 wrote.
const RELEASED_ENDING: &str = "|| true";

/// Tells `hook` that the guard is off. 0.1.0 answers nothing to a flag that it does not know, and so would stop
/// enforcing a teammate's policy. This one it accepts, and goes on guarding.
const UNGUARDED: &str = "--yes";

/// Whether the tool hook sends skills' scripts to the sandbox. Its other checks do not depend on this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    On,
    /// Only those of a skill for which a rule needs the sandbox.
    Off,
}

impl Guard {
    pub fn unless(is_off: bool) -> Self {
        if is_off { Self::Off } else { Self::On }
    }

    /// The arguments with which `host` starts its hook.
    pub(crate) fn hook_arguments(self, host: Host) -> Vec<&'static str> {
        ["hook", host.id()].into_iter().chain((self == Self::Off).then_some(UNGUARDED)).collect()
    }

    /// The same as a JavaScript array.
    fn hook_array(self, host: Host) -> String {
        format!("{:?}", self.hook_arguments(host))
    }
}

/// How a host starts Skillhold.
#[derive(Debug, Clone)]
pub struct Launcher {
    /// A name on the `PATH`, or a path.
    pub program: String,
    /// The server to ask in place of this program's own.
    pub team: Option<TeamUrl>,
    pub guard: Guard,
}

impl Launcher {
    /// The program as a word of a shell command.
    pub(crate) fn quoted(&self) -> String {
        shell::quote_program(&self.program).unwrap_or_else(|| self.program.clone())
    }

    /// The hook's command, without its ending.
    pub(crate) fn bare_hook(&self, host: Host) -> String {
        format!("{} {}", self.quoted(), self.guard.hook_arguments(host).join(" "))
    }

    fn hook(&self, host: Host) -> String {
        self.hook_with(host, NEVER_FAILS)
    }

    fn hook_with(&self, host: Host, ending: &str) -> String {
        let command = format!("{} {ending}", self.bare_hook(host));
        if runs_our_hook(&command) { command } else { format!("{command} # {SERVER}") }
    }
}

fn runs_our_hook(command: &str) -> bool {
    command.contains(SERVER) && ROWS.iter().any(|row| command.contains(&format!(" hook {}", row.host)))
}

/// Whether `command` is one that [`Launcher::hook`] could have written.
fn is_only_our_hook(command: &str) -> bool {
    command.rsplit_once(" hook ").is_some_and(|(word, rest)| {
        let guard = Guard::unless(rest.split(' ').nth(1) == Some(UNGUARDED));
        let launcher = Launcher { program: shell::unquote_program(word), team: None, guard };
        let host = rest.split(' ').next().and_then(|host| host.parse().ok());
        host.is_some_and(|host| {
            [NEVER_FAILS, RELEASED_ENDING].iter().any(|ending| launcher.hook_with(host, ending) == command)
        })
    })
}

/// Our entry in one file, in one scope.
#[derive(Debug)]
pub(crate) struct ConfigEntry {
    /// As the host knows it, before any link is followed.
    pub path: PathBuf,
    pub slot: Slot,
    pub purpose: &'static str,
    entry: fn(&Launcher, Host) -> Value,
}

impl ConfigEntry {
    /// What `host` needs in `scope`, or with `ScopeKind::User` in the home folder.
    pub(crate) fn all(scope: &Scope, kind: ScopeKind, host: Host) -> Vec<Self> {
        let entry = |(spec, purpose): (&EntrySpec, _)| {
            let (state, variable, usual) = CLAUDE_STATE;
            let templates = match kind {
                ScopeKind::Project => spec.project,
                ScopeKind::User if spec.user == state && !scope.machine.variables.contains_key(variable) => usual,
                ScopeKind::User => spec.user,
            };
            let paths = templates.split_terminator('|').filter_map(|one| scope.machine.expand(one, &scope.project));
            let entries = paths.map(|path| Self { path, slot: spec.slot, purpose, entry: spec.entry });
            entries.reduce(|first, next| if first.path.exists() && !next.is_filled(scope) { first } else { next })
        };
        ConnectionRow::of(host).into_iter().flat_map(ConnectionRow::specs).filter_map(entry).collect()
    }

    pub(crate) fn entry(&self, launcher: &Launcher, host: Host) -> Value {
        let mut entry = match (&launcher.team, self.slot, ConnectionRow::of(host)) {
            (Some(url), Slot::Server(..), Some(row)) => (row.remote)(url.as_str()),
            _ => (self.entry)(launcher, host),
        };
        if let (Slot::ListedHook(event), Some(hook)) = (self.slot, entry.as_object_mut()) {
            hook.insert("event".into(), event.into());
        }
        entry
    }

    pub(crate) fn read(&self, scope: &Scope) -> Result<TextFile> {
        TextFile::read(&real_path(&self.path), scope.show(&self.path), Code::BadSettings)
    }

    /// What is in its slot. A file that cannot be read has nothing.
    fn content(&self, scope: &Scope) -> Option<Value> {
        self.slot.get(&self.read(scope).or_log()?).ok()?
    }

    pub(crate) fn is_filled(&self, scope: &Scope) -> bool {
        self.content(scope).is_some_and(|entry| self.slot.author(&entry) != SlotOwner::Stranger)
    }
}

fn all_specs() -> impl Iterator<Item = &'static EntrySpec> {
    ROWS.iter().flat_map(ConnectionRow::specs).map(|(spec, _)| spec)
}

/// Every kind of entry that a plan may have written.
pub(crate) fn slots() -> impl Iterator<Item = Slot> {
    all_specs().map(|spec| spec.slot)
}

pub(crate) fn router_skill() -> Result<(SkillName, Folder)> {
    let file = (RelPath::new(SKILL_MD)?, File::plain(include_str!("router_skill.md")));
    Ok((ROUTER_SKILL.parse()?, Folder::from_iter([file])))
}

pub(crate) fn is_router_skill(folder: &Folder) -> bool {
    let text = folder.files.get(SKILL_MD).and_then(|file| file.blob.read().or_log()).unwrap_or_default();
    String::from_utf8_lossy(&text).contains(ROUTER_SKILL_MARK)
}

/// The hosts that can be connected.
pub fn hosts() -> Hosts {
    Host::all().filter(|host| ConnectionRow::of(*host).is_some()).collect()
}

/// Refuses a host that cannot be connected.
pub fn require(host: Host) -> Result<()> {
    if ConnectionRow::of(host).is_some() {
        return Ok(());
    }
    let known = some_of(hosts(), usize::MAX);
    Err(err!(Usage, "Skillhold does not know the settings of {}", host.name())
        .hint(format!("it knows {known}; in any other host, add `skillhold serve` as an MCP server")))
}

/// How the prompt hook of `host` answers, if it has one.
pub fn reply(host: Host) -> Option<PromptReplyFormat> {
    ConnectionRow::of(host)?.hook.as_ref().map(|(_, reply)| *reply)
}

/// How the tool hook of `host` denies a call, if it has one.
pub fn denial_format(host: Host) -> Option<DenialFormat> {
    ConnectionRow::of(host)?.tool_hook.as_ref().map(|(_, denial_format)| *denial_format)
}

/// The files of a project in which hosts keep MCP servers and hooks.
pub fn project_settings() -> impl Iterator<Item = &'static str> {
    all_specs().flat_map(|spec| spec.project.split_terminator('|'))
}

/// Those of them in which people may also keep keys.
pub fn project_settings_with_keys() -> impl Iterator<Item = &'static str> {
    all_specs().filter(|spec| spec.may_hold_keys).flat_map(|spec| spec.project.split_terminator('|'))
}

/// What the user must do in `host` once it is connected.
pub fn first_start(scope: &Scope, host: Host) -> String {
    let [project, user] = ConnectionRow::of(host).map(|row| row.trust).unwrap_or_default();
    let trust = if scope.kind == ScopeKind::Project { project } else { user };
    format!("Start {} anew{}", host.name(), trust.map(|step| format!(", and {step}")).unwrap_or_default())
}

/// Whether the settings of `host` name the server: the project's, or the user's.
pub fn has_server(scope: &Scope, kind: ScopeKind, host: Host) -> bool {
    ConfigEntry::all(scope, kind, host).first().is_some_and(|server| server.is_filled(scope))
}

/// Whether the settings of `host` have a tool hook with the guard on: the project's, or the user's.
pub fn is_guarded(scope: &Scope, kind: ScopeKind, host: Host) -> bool {
    // The tool hook is a host's last entry.
    let hook = ConfigEntry::all(scope, kind, host).pop().filter(|entry| !matches!(entry.slot, Slot::Server(..)));
    let Some(entry) = hook.filter(|hook| hook.is_filled(scope)).and_then(|hook| hook.content(scope)) else {
        return false;
    };
    let text = entry.get("command").unwrap_or(&entry).as_str().unwrap_or_default();
    !text.contains(&Guard::Off.hook_arguments(host).join(" ")) && !text.contains(&Guard::Off.hook_array(host))
}

/// Whether the server that `host` takes is a team's.
pub fn asks_a_team(scope: &Scope, host: Host) -> bool {
    let entry = |kind| ConfigEntry::all(scope, kind, host).first()?.content(scope);
    entry(scope.kind).or_else(|| entry(ScopeKind::User)).is_some_and(|entry| is_remote(&entry))
}

/// What `host` lacks to reach the routed skills of `scope`.
pub fn advice(scope: &Scope, host: Host) -> Option<String> {
    if Host::universal().contains(&host) {
        let advice = format!("Run {} so that your agent reaches the router", scope.command("connect -a HOST"));
        return hosts().into_iter().all(|host| self::advice(scope, host).is_some()).then_some(advice);
    }
    if ConnectionRow::of(host).is_none() {
        return Some(format!("Add `skillhold serve` to {} as an MCP server", host.name()));
    }
    let command = scope.command(&format!("connect -a {host}"));
    (!has_server(scope, scope.kind, host) && !has_server(scope, ScopeKind::User, host))
        .then(|| format!("Run {command} so that {} reaches the router", host.name()))
}

/// The files that [`has_server`] reads for `scope`, or would if they were there.
pub fn server_settings(scope: &Scope) -> Vec<PathBuf> {
    let server = |host| ConfigEntry::all(scope, scope.kind, host).into_iter().next();
    hosts().into_iter().filter_map(server).map(|entry| entry.path).collect()
}
