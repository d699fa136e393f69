//! Claude Code. Live, it keeps the real home, where its sign-in is, and flags turn the rest off.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use skillhold_model::Result;

use super::{AdvertisedCatalog, Driver, HostListing, Invocation, Mention, NO_KEY, words};
use crate::settings::HostSettings;
use crate::stage::ProbeEnv;
use crate::wire::{list, text};
use crate::{Exchange, ListedHook, PluginListing, PluginQuery};

pub(super) struct Claude;

/// The settings that decide which skills are on, and how many fit in a request.
const KEYS: [&str; 6] = [
    "skillOverrides",
    "skillListingBudgetFraction",
    "skillListingMaxDescChars",
    "disableBundledSkills",
    "permissions.deny",
    "env.SLASH_COMMAND_TOOL_CHAR_BUDGET",
];
const MODEL_KEYS: [&str; 2] = ["model", "env.ANTHROPIC_MODEL"];
/// The variables that turn skills off, or change how many fit.
const SWITCHES: [&str; 5] = [
    "ANTHROPIC_MODEL",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS",
    "CLAUDE_CODE_SAFE_MODE",
    "CLAUDE_CODE_SIMPLE",
    "SLASH_COMMAND_TOOL_CHAR_BUDGET",
];

/// How the id of a plugin in a folder of skills ends.
const IN_SKILLS_FOLDER: &str = "@skills-dir";

/// The names on the line `  TITLE (2)  a, b  (a remark)` of a plugin's details.
fn inventory<'a>(details: &'a str, title: &str) -> impl Iterator<Item = &'a str> {
    let line = details.lines().find_map(|line| line.trim_start().strip_prefix(title)?.split_once(")  "));
    let names = line.and_then(|(_, rest)| rest.split("  (").next());
    names.into_iter().flat_map(|names| names.split(", ")).map(str::trim)
}

fn arguments(stage: &ProbeEnv<'_>, more: &[&str]) -> Vec<String> {
    let settings = stage.scratch.folder.join("settings.json");
    let common =
        ["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config", "--no-session-persistence"];
    words(&[&common[..], &["--allowedTools", "Skill", "--settings", &settings.to_string_lossy()], more].concat())
}

impl Driver for Claude {
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()> {
        let in_project = [".claude/settings.json", ".claude/settings.local.json"];
        let mut settings = stage.carry(&[".claude/settings.json"], &in_project, &KEYS);
        // The model sets the budget. Live, a cloned project does not get to choose what the user pays for.
        if stage.recorder.is_some() {
            settings.merge(stage.carry(&[".claude/settings.json"], &in_project, &MODEL_KEYS));
        }
        let switches = stage.carry(&[".claude/settings.json"], &in_project, &["enabledPlugins"]);
        let switches = switches.get("enabledPlugins").and_then(Value::as_object).cloned().unwrap_or_default();
        let switches = Map::from_iter(switches.into_iter().filter(|(id, _)| id.ends_with(IN_SKILLS_FOLDER)));
        if stage.recorder.is_some() && stage.mirror.has_plugins {
            settings.merge(json!({ "enabledPlugins": switches }));
            // It loads a project's plugins only once the user has trusted that folder.
            let mut state = HostSettings::default();
            state.merge(json!({ "projects": { stage.project.to_string_lossy(): { "hasTrustDialogAccepted": true } } }));
            state.write(&stage.home.join(".claude.json"))?;
        }
        settings.merge(json!({ "disableAllHooks": true, "disableSkillShellExecution": true }));
        // Unless reading is denied, an `@path` in a skill sends that file to the model. If it is, no CLAUDE.md is read.
        if stage.has_skills {
            settings.merge(json!({ "permissions": { "deny": ["Read(//**)"] } }));
        }
        stage.variables(&[
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "2"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
            ("DISABLE_TELEMETRY", "1"),
        ]);
        stage.inherit(&SWITCHES);
        stage.unset("CLAUDECODE");
        if let Some(url) = stage.recorder.clone() {
            stage.variables(&[("ANTHROPIC_BASE_URL", &url), ("ANTHROPIC_API_KEY", NO_KEY)]);
        }
        settings.write(&stage.scratch.folder.join("settings.json"))
    }

    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing> {
        let request = json!({ "type": "control_request", "request_id": "1", "request": { "subtype": "initialize" } });
        let ended = stage.run(&arguments(stage, &["--input-format", "stream-json"]), &format!("{request}\n"))?;
        let mut events = ended.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let answer = events.find(|event| event.pointer("/response/response/commands").is_some());
        let answer = answer.ok_or_else(|| stage.unexpected("did not list its skills", &ended))?;
        let is_from_folder = |command: &&Value| match text(command, "/source") {
            Some(source) => matches!(source, "project" | "user"),
            None => text(command, "/name").is_some_and(|name| name.contains(':')),
        };
        let listing = HostListing::of(list(&answer, "/response/response/commands").filter(is_from_folder), "/path");
        let agents = list(&answer, "/response/response/agents").filter_map(|agent| text(agent, "/name"));
        Ok(HostListing { agents: Some(agents.map(str::to_owned).collect()), ..listing })
    }

    fn list_plugin(&self, stage: &ProbeEnv<'_>, plugin: &PluginQuery<'_>) -> Result<PluginListing> {
        let id = format!("{}{IN_SKILLS_FOLDER}", plugin.namespace);
        let settings = stage.scratch.folder.join("settings.json");
        // It gives the details of a plugin that is switched off too.
        let ended = stage.run(&["--settings", &settings.to_string_lossy(), "plugin", "list", "--json"], "")?;
        let plugins: Vec<Value> =
            serde_json::from_str(&ended.stdout).map_err(|_| stage.unexpected("did not list its plugins", &ended))?;
        let is_this = |one: &&Value| text(one, "/id").is_some_and(|own| own.eq_ignore_ascii_case(&id));
        let found = plugins.iter().filter(is_this).find(|one| one.get("enabled") == Some(&Value::Bool(true)));
        let Some(id) = found.and_then(|one| text(one, "/id")) else {
            return Ok(PluginListing { hooks: Some(Vec::new()), servers: Some(BTreeSet::new()), starts: 1 });
        };
        let ended = stage.run(&["plugin", "details", id], "")?;
        if !ended.stdout.contains("Component inventory") {
            return Err(stage.unexpected("did not list the plugin's parts", &ended));
        }
        let hooks = inventory(&ended.stdout, "Hooks (").map(|event| ListedHook { event: event.into(), command: None });
        let servers =
            inventory(&ended.stdout, "MCP servers (").map(|name| format!("plugin:{}:{name}", plugin.namespace));
        Ok(PluginListing { hooks: Some(hooks.collect()), servers: Some(servers.collect()), starts: 2 })
    }

    fn ask(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Invocation {
        // Live, it has the real home's skills even where none was asked for, and then needs no tool at all.
        let tools = ["--tools", if stage.has_skills { "Skill" } else { "" }];
        (arguments(stage, if stage.recorder.is_some() { &[] } else { &tools }), prompt.to_owned())
    }

    fn call_by_hand(&self, stage: &ProbeEnv<'_>, names: &[&str]) -> Option<Invocation> {
        let line = |name| {
            format!("{}\n", json!({ "type": "user", "message": { "role": "user", "content": format!("/{name}") } }))
        };
        Some((arguments(stage, &["--input-format", "stream-json"]), names.iter().map(line).collect()))
    }

    /// Lines of `- NAME: DESCRIPTION`, or `- FOLDER (NAME): DESCRIPTION`, or `- NAME`.
    fn catalog<'a>(&self, text: &'a str) -> Option<AdvertisedCatalog<'a>> {
        let (_, rest) = text.split_once("The following skills are available")?.1.split_once("\n\n")?;
        let block = rest.split("\n\n").next()?;
        let skills = block.lines().filter_map(|line| line.strip_prefix("- ")).map(|entry| {
            let (name, text) = entry.split_once(": ").unwrap_or((entry, ""));
            let (folder, own) = name.split_once(" (").unwrap_or((name, ""));
            // A plugin's skill goes by its own name, and any other by its folder's.
            let name = own.strip_suffix(')').filter(|own| own.contains(':') && folder.contains(':')).unwrap_or(folder);
            Mention { name, text, path: None }
        });
        Some(AdvertisedCatalog { block, skills: skills.collect() })
    }

    fn delivery<'a>(&self, text: &'a str) -> Option<Mention<'a>> {
        let rest = text.strip_prefix("Base directory for this skill: ")?;
        let (path, text) = rest.split_once('\n').unwrap_or((rest, ""));
        Some(Mention { name: path.rsplit('/').next()?, path: Some(path), text })
    }

    fn on_event(&self, event: &Value, exchange: &mut Exchange) {
        match text(event, "/type") {
            Some("assistant") => {
                for block in list(event, "/message/content") {
                    match text(block, "/type") {
                        Some("tool_use") => exchange.called(text(block, "/input/skill")),
                        _ => exchange.said(text(block, "/text"), "\n"),
                    }
                }
            }
            Some("result") if event.get("is_error") == Some(&Value::Bool(true)) => {
                exchange.failed(text(event, "/result"))
            }
            _ => {}
        }
    }
}
