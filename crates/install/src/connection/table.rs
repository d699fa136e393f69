//! Where each host keeps its MCP servers and its prompt hooks, and how it words them.
//! Adding a host is adding a row.

use serde_json::{Value, json};

use super::document::Syntax::{Json, Toml};
use super::slot::Slot;
use super::{Launcher, WORKSPACE};
use crate::Host;

/// A hook that takes longer is given up, and the prompt goes on without it.
const HOOK_SECONDS: u32 = 10;

#[derive(Debug)]
pub(super) struct Row {
    pub host: &'static str,
    pub server: Fixture,
    pub hook: Option<(Fixture, Reply)>,
    /// What the host asks of the user before it obeys the files: a project's, and the user's own.
    pub trust: [Option<&'static str>; 2],
}

/// One entry in one settings file.
#[derive(Debug)]
pub(super) struct Fixture {
    /// Paths as in the table of hosts. Of files joined by `|`, the one with our entry is used, else the
    /// first that exists, else the last.
    pub project: &'static str,
    pub user: &'static str,
    pub slot: Slot,
    pub entry: fn(&Launcher, Host) -> Value,
}

/// How a prompt hook hands text to the model.
#[derive(Debug, Clone, Copy)]
pub enum Reply {
    Plain,
    Context,
    ContextOf(&'static str),
}

impl Reply {
    pub fn with(self, text: &str) -> String {
        match self {
            Self::Plain => text.to_owned(),
            Self::Context => json!({ "additionalContext": text }).to_string(),
            Self::ContextOf(event) => {
                json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } }).to_string()
            }
        }
    }
}

const fn server(project: &'static str, user: &'static str) -> Fixture {
    let entry = |launcher: &Launcher, _| json!({ "command": launcher.program, "args": ["serve"] });
    Fixture { project, user, slot: Slot::Server(Json, "mcpServers"), entry }
}

const fn hook(project: &'static str, user: &'static str, event: &'static str) -> (Fixture, Reply) {
    let entry = |launcher: &Launcher, host| json!({ "type": "command", "command": launcher.hook(host), "timeout": HOOK_SECONDS });
    (Fixture { project, user, slot: Slot::GroupedHook(event), entry }, Reply::ContextOf(event))
}

/// Claude Code keeps this file in the home folder, unless the variable is set.
pub(super) const CLAUDE_STATE: (&str, &str, &str) =
    ("$CLAUDE_CONFIG_DIR/.claude.json", "CLAUDE_CONFIG_DIR", "~/.claude.json");

pub(super) static ROWS: [Row; 7] = [
    Row {
        host: "claude-code",
        server: server(".mcp.json", CLAUDE_STATE.0),
        hook: Some(hook(".claude/settings.json", "$CLAUDE_CONFIG_DIR/settings.json", "UserPromptSubmit")),
        trust: [Some("approve the server when it asks"), None],
    },
    Row {
        host: "codex",
        server: Fixture {
            slot: Slot::Server(Toml, "mcp_servers"),
            // Codex hands a server only the variables that it is told to.
            entry: |launcher, _| {
                let variables = ["SKILLHOLD_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];
                json!({ "command": launcher.program, "args": ["serve"], "env_vars": variables })
            },
            ..server(".codex/config.toml", "$CODEX_HOME/config.toml")
        },
        hook: Some(hook(".codex/hooks.json", "$CODEX_HOME/hooks.json", "UserPromptSubmit")),
        trust: [Some("trust this project and approve the hook when it asks"), Some("approve the hook when it asks")],
    },
    Row {
        host: "cursor",
        server: Fixture {
            // Cursor does not say where it starts a server.
            entry: |launcher, _| json!({ "command": launcher.program, "args": ["serve", "-C", WORKSPACE] }),
            ..server(".cursor/mcp.json", "~/.cursor/mcp.json")
        },
        hook: None,
        trust: [Some("switch the server on in its MCP settings"), None],
    },
    Row {
        host: "gemini-cli",
        server: server(".gemini/settings.json", "~/.gemini/settings.json"),
        hook: Some((
            Fixture {
                entry: |launcher, host| json!({ "type": "command", "command": launcher.hook(host), "timeout": HOOK_SECONDS * 1000 }),
                ..hook(".gemini/settings.json", "~/.gemini/settings.json", "BeforeAgent").0
            },
            Reply::ContextOf("BeforeAgent"),
        )),
        trust: [Some("trust this folder when it asks"), Some("trust each folder that you use it in")],
    },
    Row {
        host: "github-copilot",
        server: server(".mcp.json", "$COPILOT_HOME/mcp-config.json"),
        hook: Some((
            Fixture {
                project: ".github/hooks/skillhold.json",
                user: "$COPILOT_HOME/hooks/skillhold.json",
                slot: Slot::WholeFile,
                entry: |launcher, host| {
                    let hook = json!({ "type": "command", "bash": launcher.hook(host), "timeoutSec": HOOK_SECONDS });
                    format!("{:#}\n", json!({ "version": 1, "hooks": { "userPromptSubmitted": [hook] } })).into()
                },
            },
            Reply::Context,
        )),
        trust: [Some("trust this folder when it asks"), None],
    },
    Row {
        host: "kimi-code-cli",
        server: server(".kimi-code/mcp.json", "$KIMI_CODE_HOME/mcp.json"),
        hook: Some((
            Fixture {
                project: "",
                user: "$KIMI_CODE_HOME/config.toml",
                slot: Slot::ListedHook,
                entry: |launcher, host| json!({ "event": "UserPromptSubmit", "command": launcher.hook(host), "timeout": HOOK_SECONDS }),
            },
            Reply::Plain,
        )),
        trust: [Some("trust this folder when it asks; only `connect -g` can give it the prompt hook"), None],
    },
    Row {
        host: "opencode",
        server: Fixture {
            project: "opencode.jsonc|opencode.json",
            user: "$XDG_CONFIG_HOME/opencode/opencode.jsonc|$XDG_CONFIG_HOME/opencode/opencode.json",
            slot: Slot::Server(Json, "mcp"),
            entry: |launcher, _| json!({ "type": "local", "command": [launcher.program, "serve"] }),
        },
        hook: Some((
            Fixture {
                project: ".opencode/plugins/skillhold.js",
                user: "$XDG_CONFIG_HOME/opencode/plugins/skillhold.js",
                slot: Slot::WholeFile,
                entry: |launcher, _| {
                    let program = json!(launcher.program).to_string();
                    include_str!("opencode_plugin.js").replace("\"SKILLHOLD_PROGRAM\"", &program).into()
                },
            },
            Reply::Plain,
        )),
        trust: [None, None],
    },
];

impl Row {
    pub(super) fn of(host: Host) -> Option<&'static Self> {
        ROWS.iter().find(|row| row.host == host.id())
    }

    /// Each fixture, and what it is for.
    pub(super) fn fixtures(&self) -> impl Iterator<Item = (&Fixture, &'static str)> {
        let hook = self.hook.as_ref().map(|(hook, _)| (hook, "the prompt hook"));
        [(&self.server, "the MCP server")].into_iter().chain(hook)
    }
}
