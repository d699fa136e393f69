//! Where each host keeps its MCP servers and its hooks, and how it words them.
//! Adding a host is adding a row.

use serde_json::{Value, json};

use super::document::Syntax::{Json, Toml};
use super::slot::Slot;
use super::{Launcher, TOKEN_VARIABLE, WORKSPACE};
use crate::Host;

/// A hook that takes longer is given up, and the prompt goes on without it.
const HOOK_SECONDS: u32 = 10;
const PROMPT_EVENT: &str = "UserPromptSubmit";
const TOOL_EVENT: &str = "PreToolUse";

#[derive(Debug)]
pub(super) struct ConnectionRow {
    pub host: &'static str,
    pub server: EntrySpec,
    /// The server's entry for a team's URL. It names the variable that has the token, and so can be committed.
    pub remote: fn(&str) -> Value,
    pub hook: Option<(EntrySpec, PromptReplyFormat)>,
    /// The hook before each tool call, unless the prompt hook's file has it too, and how it denies one.
    pub tool_hook: Option<(Option<EntrySpec>, DenialFormat)>,
    /// What the host asks of the user before it obeys the files: a project's, and the user's own.
    pub trust: [Option<&'static str>; 2],
}

/// One entry in one settings file.
#[derive(Debug)]
pub(super) struct EntrySpec {
    /// Paths as in the table of hosts. Of files joined by `|`, the one with our entry is used, else the
    /// first that exists, else the last.
    pub project: &'static str,
    pub user: &'static str,
    pub slot: Slot,
    pub entry: fn(&Launcher, Host) -> Value,
    /// False for a file that has nothing but hooks.
    pub may_hold_keys: bool,
}

/// How a prompt hook hands text to the model.
#[derive(Debug, Clone, Copy)]
pub enum PromptReplyFormat {
    Plain,
    Context,
    ContextOf(&'static str),
}

impl PromptReplyFormat {
    pub fn with(self, text: &str) -> String {
        match self {
            Self::Plain => text.to_owned(),
            Self::Context => json!({ "additionalContext": text }).to_string(),
            Self::ContextOf(event) => {
                json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } }).to_string()
            }
        }
    }

    /// What stops the prompt, where a hook's JSON can.
    pub fn refusal(self, reason: &str) -> Option<String> {
        matches!(self, Self::ContextOf(_)).then(|| json!({ "decision": "block", "reason": reason }).to_string())
    }
}

/// How a hook stops a tool call.
#[derive(Debug, Clone, Copy)]
pub enum DenialFormat {
    Plain,
    Decision,
    Permission,
    PermissionOfEvent,
}

impl DenialFormat {
    pub fn with(self, reason: &str) -> String {
        match self {
            Self::Plain => reason.to_owned(),
            Self::Decision => json!({ "decision": "deny", "reason": reason }).to_string(),
            Self::Permission => json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }).to_string(),
            Self::PermissionOfEvent => {
                let output = json!({
                    "hookEventName": TOOL_EVENT,
                    "permissionDecision": "deny",
                    "permissionDecisionReason": reason,
                });
                json!({ "hookSpecificOutput": output }).to_string()
            }
        }
    }
}

const fn server(project: &'static str, user: &'static str) -> EntrySpec {
    let entry = |launcher: &Launcher, _| json!({ "command": launcher.program, "args": ["serve"] });
    EntrySpec { project, user, slot: Slot::Server(Json, "mcpServers"), entry, may_hold_keys: true }
}

/// `before` starts the host's way to name a variable, which ends with a brace.
fn bearer(before: &str) -> Value {
    json!({ "Authorization": format!("Bearer {before}{TOKEN_VARIABLE}}}") })
}

fn http_entry(url: &str) -> Value {
    json!({ "type": "http", "url": url, "headers": bearer("${") })
}

fn command_entry(launcher: &Launcher, host: Host, timeout: u32) -> Value {
    json!({ "type": "command", "command": launcher.hook(host), "timeout": timeout })
}

const fn hook(project: &'static str, user: &'static str, event: &'static str) -> EntrySpec {
    let entry = |launcher: &Launcher, host| command_entry(launcher, host, HOOK_SECONDS);
    EntrySpec { slot: Slot::GroupedHook(event), entry, ..server(project, user) }
}

const fn claude_hook(event: &'static str) -> EntrySpec {
    hook(".claude/settings.json", "$CLAUDE_CONFIG_DIR/settings.json", event)
}

const fn codex_hook(event: &'static str) -> EntrySpec {
    EntrySpec { may_hold_keys: false, ..hook(".codex/hooks.json", "$CODEX_HOME/hooks.json", event) }
}

/// Gemini CLI counts in milliseconds.
const fn gemini_hook(event: &'static str) -> EntrySpec {
    let entry = |launcher: &Launcher, host| command_entry(launcher, host, HOOK_SECONDS * 1000);
    EntrySpec { entry, ..hook(".gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json", event) }
}

/// Kimi Code has hooks only in the user's settings.
const fn kimi_hook(event: &'static str) -> EntrySpec {
    let entry = |launcher: &Launcher, host| json!({ "command": launcher.hook(host), "timeout": HOOK_SECONDS });
    EntrySpec { slot: Slot::ListedHook(event), entry, ..server("", "$KIMI_CODE_HOME/config.toml") }
}

const COPILOT_HOOKS: EntrySpec = EntrySpec {
    project: ".github/hooks/skillhold.json",
    user: "$COPILOT_HOME/hooks/skillhold.json",
    slot: Slot::WholeFile,
    entry: |launcher, host| {
        let hook = json!({ "type": "command", "bash": launcher.hook(host), "powershell": launcher.hook(host), "timeoutSec": HOOK_SECONDS });
        let file = json!({ "version": 1, "hooks": { "userPromptSubmitted": [hook], "preToolUse": [hook] } });
        format!("{file:#}\n").into()
    },
    may_hold_keys: false,
};

const OPENCODE_PLUGIN: EntrySpec = EntrySpec {
    project: ".opencode/plugins/skillhold.js",
    user: "$XDG_CONFIG_HOME/opencode/plugins/skillhold.js",
    entry: |launcher, host| {
        let plugin = include_str!("opencode_plugin.js");
        let plugin = plugin.replace("[\"SKILLHOLD_ARGUMENTS\"]", &launcher.guard.hook_array(host));
        plugin.replace("\"SKILLHOLD_PROGRAM\"", &json!(launcher.program).to_string()).into()
    },
    ..COPILOT_HOOKS
};

/// Claude Code keeps this file in the home folder, unless the variable is set.
pub(super) const CLAUDE_STATE: (&str, &str, &str) =
    ("$CLAUDE_CONFIG_DIR/.claude.json", "CLAUDE_CONFIG_DIR", "~/.claude.json");

pub(super) static ROWS: [ConnectionRow; 7] = [
    ConnectionRow {
        host: "claude-code",
        server: server(".mcp.json", CLAUDE_STATE.0),
        remote: http_entry,
        hook: Some((claude_hook(PROMPT_EVENT), PromptReplyFormat::ContextOf(PROMPT_EVENT))),
        tool_hook: Some((Some(claude_hook(TOOL_EVENT)), DenialFormat::PermissionOfEvent)),
        trust: [Some("approve the server when it asks"), None],
    },
    ConnectionRow {
        host: "codex",
        server: EntrySpec {
            slot: Slot::Server(Toml, "mcp_servers"),
            // Codex hands a server only the variables that it is told to.
            entry: |launcher, _| {
                let variables = ["SKILLHOLD_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];
                json!({ "command": launcher.program, "args": ["serve"], "env_vars": variables })
            },
            ..server(".codex/config.toml", "$CODEX_HOME/config.toml")
        },
        remote: |url| json!({ "url": url, "bearer_token_env_var": TOKEN_VARIABLE }),
        hook: Some((codex_hook(PROMPT_EVENT), PromptReplyFormat::ContextOf(PROMPT_EVENT))),
        tool_hook: Some((Some(codex_hook(TOOL_EVENT)), DenialFormat::PermissionOfEvent)),
        trust: [Some("trust this project and approve the hooks when it asks"), Some("approve the hooks when it asks")],
    },
    ConnectionRow {
        host: "cursor",
        server: EntrySpec {
            // Cursor does not say where it starts a server.
            entry: |launcher, _| json!({ "command": launcher.program, "args": ["serve", "-C", WORKSPACE] }),
            ..server(".cursor/mcp.json", "~/.cursor/mcp.json")
        },
        remote: |url| json!({ "url": url, "headers": bearer("${env:") }),
        hook: None,
        tool_hook: None,
        trust: [Some("switch the server on in its MCP settings"), None],
    },
    ConnectionRow {
        host: "gemini-cli",
        server: server(".gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json"),
        remote: http_entry,
        hook: Some((gemini_hook("BeforeAgent"), PromptReplyFormat::ContextOf("BeforeAgent"))),
        tool_hook: Some((Some(gemini_hook("BeforeTool")), DenialFormat::Decision)),
        trust: [Some("trust this folder when it asks"), Some("trust each folder that you use it in")],
    },
    ConnectionRow {
        host: "github-copilot",
        server: server(".mcp.json", "$COPILOT_HOME/mcp-config.json"),
        remote: http_entry,
        hook: Some((COPILOT_HOOKS, PromptReplyFormat::Context)),
        tool_hook: Some((None, DenialFormat::Permission)),
        trust: [Some("trust this folder when it asks"), None],
    },
    ConnectionRow {
        host: "kimi-code-cli",
        server: server(".kimi-code/mcp.json", "$KIMI_CODE_HOME/mcp.json"),
        remote: |url| json!({ "url": url, "bearerTokenEnvVar": TOKEN_VARIABLE }),
        hook: Some((kimi_hook(PROMPT_EVENT), PromptReplyFormat::Plain)),
        tool_hook: Some((Some(kimi_hook(TOOL_EVENT)), DenialFormat::PermissionOfEvent)),
        trust: [Some("trust this folder when it asks; only `connect -g` can give it the hooks"), None],
    },
    ConnectionRow {
        host: "opencode",
        server: EntrySpec {
            project: "opencode.jsonc|opencode.json",
            user: "$XDG_CONFIG_HOME/opencode/opencode.jsonc|$XDG_CONFIG_HOME/opencode/opencode.json",
            slot: Slot::Server(Json, "mcp"),
            may_hold_keys: true,
            entry: |launcher, _| json!({ "type": "local", "command": [launcher.program, "serve"] }),
        },
        remote: |url| json!({ "type": "remote", "url": url, "oauth": false, "headers": bearer("{env:") }),
        hook: Some((OPENCODE_PLUGIN, PromptReplyFormat::Plain)),
        tool_hook: Some((None, DenialFormat::Plain)),
        trust: [None, None],
    },
];

impl ConnectionRow {
    pub(super) fn of(host: Host) -> Option<&'static Self> {
        ROWS.iter().find(|row| row.host == host.id())
    }

    /// Each entry, and what it is for.
    pub(super) fn specs(&self) -> impl Iterator<Item = (&EntrySpec, &'static str)> {
        let tool = self.tool_hook.as_ref().and_then(|(spec, _)| Some((spec.as_ref()?, "the tool hook")));
        let purpose = if tool.is_some() { "the prompt hook" } else { "the hooks" };
        let prompt = self.hook.as_ref().map(|(spec, _)| (spec, purpose));
        [(&self.server, "the MCP server")].into_iter().chain(prompt).chain(tool)
    }
}
