//! Kimi Code.

use serde_json::{Value, json};
use skillhold_model::Result;

use super::{
    AdvertisedCatalog, Driver, HostListing, Invocation, ListedSkill, Mention, NO_KEY, before_last, between, words,
};
use crate::Exchange;
use crate::stage::ProbeEnv;
use crate::wire::{call_arguments, list, text};

pub(super) struct Kimi;

const SETTINGS: &str = ".kimi-code/config.toml";

impl Driver for Kimi {
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()> {
        let keys = ["extra_skill_dirs", "merge_all_available_skills", "tools.disabled", "permission"];
        let mut settings = stage.carry(&[SETTINGS], &[], &keys);
        stage.variables(&[
            ("KIMI_DISABLE_TELEMETRY", "1"),
            ("KIMI_CODE_NO_AUTO_UPDATE", "1"),
            ("KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START", "0"),
            ("KIMI_LOOP_MAX_ATTEMPTS_PER_STEP", "3"),
        ]);
        stage.variable("KIMI_CODE_HOME", stage.home.join(".kimi-code"));
        if let Some(url) = stage.recorder.clone() {
            stage.variables(&[
                ("KIMI_MODEL_NAME", "m"),
                ("KIMI_MODEL_API_KEY", NO_KEY),
                ("KIMI_MODEL_BASE_URL", &format!("{url}/v1")),
                // Room for many bodies in one start. Its catalog does not depend on the window.
                ("KIMI_MODEL_MAX_CONTEXT_SIZE", "8000000"),
            ]);
        } else {
            let keys = ["providers", "models", "default_provider", "default_model", "thinking"];
            settings.merge(stage.carry(&[SETTINGS], &[], &keys));
            settings.merge(json!({ "tools": { "enabled": ["Skill"] } }));
            let sign_in = ["credentials", "oauth", "device_id"];
            sign_in.iter().try_for_each(|file| stage.link_sign_in(&format!(".kimi-code/{file}")))?;
        }
        settings.write(&stage.home.join(SETTINGS))
    }

    /// It has no command for this, but tells an editor of each skill as `skill:NAME`.
    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing> {
        let mut talk = stage.talk(&["acp"])?;
        let request = |id, method, params| json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        talk.say(request(1, "initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} })));
        talk.say(request(2, "session/new", json!({ "cwd": stage.project.to_string_lossy(), "mcpServers": [] })));
        const COMMANDS: &str = "/params/update/availableCommands";
        let update = talk.find(|message| message.pointer(COMMANDS).is_some() || message.get("error").is_some());
        let ended = stage.in_time(talk.end(std::time::Duration::ZERO))?;
        let update = update.filter(|update| update.get("error").is_none());
        let update = update.ok_or_else(|| stage.unexpected("did not list its skills", &ended))?;
        let names = list(&update, COMMANDS).filter_map(|command| text(command, "/name")?.strip_prefix("skill:"));
        let skills = names.map(|name| ListedSkill { name: name.to_owned(), path: None, enabled: true }).collect();
        Ok(HostListing { skills, ..HostListing::default() })
    }

    fn ask(&self, _stage: &ProbeEnv<'_>, prompt: &str) -> Invocation {
        (words(&["--output-format", "stream-json", "-p", prompt]), String::new())
    }

    /// Entries of `- NAME: DESCRIPTION`, over any number of lines, that end with `  Path: PATH`.
    fn catalog<'a>(&self, text: &'a str) -> Option<AdvertisedCatalog<'a>> {
        let (_, all) = text.split_once("Current available skills:")?;
        let mut skills = Vec::new();
        let mut rest = all;
        while let Some((entry, after)) = rest.split_once("\n  Path: ") {
            let (name, text) = entry.split_once("\n- ")?.1.split_once(':')?;
            let path = after.lines().next()?;
            skills.push(Mention { name, path: Some(path), text: text.split("\n  When to use: ").next()? });
            rest = after.get(path.len()..)?;
            if !rest.starts_with("\n- ") && !rest.starts_with("\n### ") {
                break;
            }
        }
        Some(AdvertisedCatalog { block: all.get(..all.len() - rest.len())?, skills })
    }

    fn delivery<'a>(&self, text: &'a str) -> Option<Mention<'a>> {
        let (tag, rest) = text.split_once("\n\n")?.1.strip_prefix("<skill-loaded")?.split_once(">\n")?;
        let name = between(tag, " name=\"", "\"")?;
        let path = between(tag, " dir=\"", "\"");
        Some(Mention { name, path, text: before_last(rest, "</skill-loaded>") })
    }

    fn on_event(&self, event: &Value, exchange: &mut Exchange) {
        if text(event, "/role") == Some("assistant") {
            exchange.said(text(event, "/content"), "\n");
            for call in list(event, "/tool_calls") {
                exchange.called(text(&call_arguments(call), "/skill"));
            }
        }
    }
}
