//! What each host makes of a plugin, and where it keeps each kind of part.

use super::PartKind;
use crate::{Host, Scope, ScopeKind};

/// The hosts that look for skills inside the folders in a folder of skills.
const READ_NESTED: [&str; 4] = ["cursor", "kimi-code-cli", "opencode", "universal"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dialect {
    /// Loads the plugin's folder as a plugin.
    Claude,
    Codex,
    Copilot,
    Gemini,
    /// Finds the skills in the plugin's folder, and is given nothing else.
    Nested,
    /// Is given a link to each skill, and nothing else.
    Flat,
}

/// The file or the folder for a kind of part, in a project and for the user. Paths are as in the table of hosts.
const PLACES: [(Dialect, PartKind, &str, &str); 12] = [
    (Dialect::Claude, PartKind::McpServer, ".claude/settings.json", ""),
    (Dialect::Codex, PartKind::Agent, ".codex/agents/", "$CODEX_HOME/agents/"),
    (Dialect::Codex, PartKind::Hook, ".codex/hooks.json", "$CODEX_HOME/hooks.json"),
    (Dialect::Codex, PartKind::McpServer, ".codex/config.toml", "$CODEX_HOME/config.toml"),
    (Dialect::Copilot, PartKind::Agent, ".github/agents/", "$COPILOT_HOME/agents/"),
    (Dialect::Copilot, PartKind::Hook, ".github/hooks/", "$COPILOT_HOME/hooks/"),
    (Dialect::Copilot, PartKind::McpServer, ".mcp.json", "$COPILOT_HOME/mcp-config.json"),
    (Dialect::Gemini, PartKind::Skill, ".gemini/skills/", "$GEMINI_CLI_HOME/.gemini/skills/"),
    (Dialect::Gemini, PartKind::Command, ".gemini/commands/", "$GEMINI_CLI_HOME/.gemini/commands/"),
    (Dialect::Gemini, PartKind::Agent, ".gemini/agents/", "$GEMINI_CLI_HOME/.gemini/agents/"),
    (Dialect::Gemini, PartKind::Hook, ".gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json"),
    (Dialect::Gemini, PartKind::McpServer, ".gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json"),
];

impl Dialect {
    /// `None` for a target that reads no folder.
    pub(crate) fn of(host: Host) -> Option<Self> {
        Some(match host.id() {
            _ if host.target().is_some() => return None,
            "claude-code" => Self::Claude,
            "codex" => Self::Codex,
            "github-copilot" => Self::Copilot,
            "gemini-cli" => Self::Gemini,
            id if READ_NESTED.contains(&id) => Self::Nested,
            _ => Self::Flat,
        })
    }

    pub(crate) fn needs_links(self) -> bool {
        matches!(self, Self::Gemini | Self::Flat)
    }

    /// Whether it loads every `SKILL.md` in the plugin's folder.
    pub(super) fn reads_nested(self) -> bool {
        matches!(self, Self::Codex | Self::Copilot | Self::Nested)
    }

    /// A folder ends with a slash.
    pub(super) fn place(self, kind: PartKind, scope: ScopeKind) -> Option<&'static str> {
        let (.., project, user) = PLACES.iter().find(|(dialect, own, ..)| (*dialect, *own) == (self, kind))?;
        Some(if scope == ScopeKind::Project { *project } else { *user }).filter(|place| !place.is_empty())
    }
}

/// Whether a plugin could have been given `path`, or with `keys` an entry in it. A lock may have come with a clone.
pub(super) fn is_for_plugins(scope: &Scope, path: &str, keys: &[String]) -> bool {
    let mut places = PLACES.iter().filter_map(|(dialect, kind, ..)| dialect.place(*kind, scope.kind));
    let is_of_skills = || {
        let folders = scope.written_folders(&Vec::from_iter(Host::all()));
        path.rsplit_once('/').is_some_and(|(folder, _)| folders.iter().any(|known| known == folder))
    };
    match keys.len() {
        _ if path.contains('\\') || path.split('/').skip(1).any(|part| matches!(part, "" | "." | "..")) => false,
        0 => places.any(|place| place.ends_with('/') && path.starts_with(place)) || is_of_skills(),
        2 => places.any(|place| place == path),
        _ => false,
    }
}
