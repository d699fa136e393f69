//! GitHub Copilot CLI. Its `disableAllHooks` leaves the user's hooks on, so even a live trial gives
//! it a home of its own.

use serde_json::{Value, json};
use skillhold_model::Result;

use super::{AdvertisedCatalog, Driver, HostListing, Invocation, Mention, NO_KEY, before_last, tagged_catalog, words};
use crate::stage::ProbeEnv;
use crate::wire::text;
use crate::{Exchange, PluginListing, PluginQuery};

pub(super) struct Copilot;

const SETTINGS: &str = ".copilot/settings.json";
const SERVERS: &str = ".copilot/mcp-config.json";
const STATE: &str = ".copilot/config.json";
const SIGN_IN: [&str; 7] = [
    "loggedInUsers",
    "lastLoggedInUser",
    "copilotTokens",
    "authTokens",
    "logged_in_users",
    "last_logged_in_user",
    "copilot_tokens",
];

impl Driver for Copilot {
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()> {
        let mut settings = stage.carry(&[SETTINGS], &[".github/copilot/settings.json"], &["disabledSkills"]);
        settings.merge(stage.carry(&[SETTINGS], &[], &["skillDirectories"]));
        stage.variable("COPILOT_AUTO_UPDATE", "false");
        stage.variable("COPILOT_HOME", stage.home.join(".copilot"));
        stage.inherit(&["COPILOT_SKILLS_DIRS"]);
        stage.unset("COPILOT_ALLOW_ALL");
        if let Some(url) = stage.recorder.clone() {
            stage.variables(&[
                ("COPILOT_OFFLINE", "true"),
                ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
                ("COPILOT_PROVIDER_API_KEY", NO_KEY),
                // Only an unknown model gets room for many bodies. The catalog does not depend on it.
                ("COPILOT_MODEL", "m"),
                ("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "8000000"),
            ]);
        } else {
            settings.merge(stage.carry(&[SETTINGS], &[], &["model", "storeTokenPlaintext"]));
            // HOME is the user's here, so the host takes its own folder for moved and leaves the shared one unread.
            settings.merge(json!({ "skillDirectories": [stage.home.join(".agents/skills").to_string_lossy()] }));
            stage.carry(&[STATE], &[], &SIGN_IN).write(&stage.home.join(STATE))?;
        }
        settings.write(&stage.home.join(SETTINGS))
    }

    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing> {
        let ended = stage.run(&["skill", "list", "--json"], "")?;
        let skills: Vec<Value> =
            serde_json::from_str(&ended.stdout).map_err(|_| stage.unexpected("did not list its skills", &ended))?;
        let fault = |line: &str| {
            let (path, reason) = line.trim_start().strip_prefix("• ")?.split_once("/SKILL.md: ")?;
            Some((path.replacen("~/", &format!("{}/", stage.home.display()), 1), reason.to_owned()))
        };
        let faults = ended.stderr.lines().filter_map(fault).collect();
        Ok(HostListing { faults, ..HostListing::of(&skills, "/path") })
    }

    fn prepare_plugin(&self, stage: &mut ProbeEnv<'_>, plugin: &PluginQuery<'_>) -> Result<()> {
        let keys = plugin.keys_in("mcpServers");
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        let mut servers = stage.carry(&[SERVERS], &[".mcp.json"], &keys);
        servers.merge(json!({ "mcpServers": {} }));
        servers.write(&stage.home.join(SERVERS))?;
        stage.carry(&[SETTINGS], &[], &["disabledMcpServers"]).write(&stage.home.join(SETTINGS))
    }

    fn list_plugin(&self, stage: &ProbeEnv<'_>, plugin: &PluginQuery<'_>) -> Result<PluginListing> {
        if plugin.servers.is_empty() {
            return Ok(PluginListing::default());
        }
        let ended = stage.run(&["mcp", "list", "--json"], "")?;
        let answer: Value =
            serde_json::from_str(&ended.stdout).map_err(|_| stage.unexpected("did not list its servers", &ended))?;
        let servers = answer.get("mcpServers").and_then(Value::as_object).into_iter().flatten();
        let servers = servers.filter(|(_, server)| server.get("enabled") != Some(&Value::Bool(false)));
        Ok(PluginListing { hooks: None, servers: Some(servers.map(|(name, _)| name.clone()).collect()), starts: 1 })
    }

    fn ask(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Invocation {
        let only_skills: &[&str] = if stage.recorder.is_some() { &[] } else { &["--available-tools", "skill"] };
        let quiet = ["--disable-builtin-mcps", "--disable-client-telemetry", "--output-format", "json", "-p", prompt];
        ([words(only_skills), words(&quiet)].concat(), String::new())
    }

    /// Those that do not fit follow by name alone, and then as a count.
    fn catalog<'a>(&self, text: &'a str) -> Option<AdvertisedCatalog<'a>> {
        let mut catalog = tagged_catalog(text)?;
        let (_, names) =
            catalog.block.rsplit_once("\nAdditional skills available (invoke by name): ").unwrap_or_default();
        let names = names.split(", ").filter_map(|name| name.split_whitespace().next());
        catalog.skills.extend(names.map(|name| Mention { name: name.trim_end_matches('.'), ..Mention::default() }));
        Some(catalog)
    }

    fn delivery<'a>(&self, text: &'a str) -> Option<Mention<'a>> {
        let (name, rest) = text.strip_prefix("<skill-context name=\"")?.split_once('"')?;
        let (path, rest) = rest.split_once("Base directory for this skill: ")?.1.split_once('\n')?;
        Some(Mention { name, path: Some(path), text: before_last(rest, "</skill-context>") })
    }

    fn on_event(&self, event: &Value, exchange: &mut Exchange) {
        match text(event, "/type") {
            Some("tool.execution_start") => exchange.called(text(event, "/data/arguments/skill")),
            Some("assistant.message") => exchange.said(text(event, "/data/content"), "\n"),
            Some("session.error") => exchange.failed(text(event, "/data/message")),
            _ => {}
        }
    }
}
