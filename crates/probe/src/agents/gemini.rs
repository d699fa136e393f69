//! Gemini CLI.

use serde_json::{Value, json};
use skillhold_model::Result;

use super::{
    AdvertisedCatalog, Driver, HostListing, Invocation, ListedSkill, Mention, NO_KEY, before_last, tagged_catalog,
    words,
};
use crate::Exchange;
use crate::stage::ProbeEnv;
use crate::wire::text;

pub(super) struct Gemini;

const SETTINGS: &str = ".gemini/settings.json";
/// Without a terminal, it offers the skill tool only if a policy allows that.
const POLICY: &str = "[[rule]]\ntoolName = \"activate_skill\"\ndecision = \"allow\"\npriority = 100\n";

impl Driver for Gemini {
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()> {
        let mut settings = stage.carry(&[SETTINGS], &[SETTINGS], &["skills"]);
        settings.merge(json!({
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
            "privacy": { "usageStatisticsEnabled": false },
            "telemetry": { "enabled": false },
            "hooksConfig": { "enabled": false },
        }));
        stage.variables(&[("GEMINI_CLI_TRUST_WORKSPACE", "true"), ("GEMINI_CLI_NO_RELAUNCH", "true")]);
        stage.variable("GEMINI_CLI_HOME", stage.home.clone());
        stage.unset("GEMINI_SANDBOX");
        if let Some(url) = stage.recorder.clone() {
            settings.merge(json!({ "security": { "auth": { "selectedType": "gemini-api-key" } } }));
            // A fixed model spares the request in which it would choose one.
            stage.variables(&[
                ("GEMINI_API_KEY", NO_KEY),
                ("GOOGLE_GEMINI_BASE_URL", &url),
                ("GEMINI_MODEL", "gemini-2.5-flash"),
            ]);
        } else {
            settings.merge(stage.carry(&[SETTINGS], &[], &["security.auth", "model", "modelConfigs"]));
            settings.merge(json!({ "tools": { "core": ["activate_skill"] } }));
            let sign_in = [".env", "oauth_creds.json", "google_accounts.json", "gemini-credentials.json"];
            sign_in.iter().try_for_each(|file| stage.link_sign_in(&format!(".gemini/{file}")))?;
        }
        fs_err::write(stage.scratch.folder.join("policy.toml"), POLICY)?;
        settings.write(&stage.home.join(SETTINGS))
    }

    /// Paragraphs of `NAME [Enabled]`, an indented description, and `Location: PATH`.
    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing> {
        let ended = stage.run(&["skills", "list", "--all"], "")?;
        let mut skills = Vec::new();
        let mut heading = None;
        for line in ended.stdout.lines() {
            if let Some(path) = line.strip_prefix("  Location:") {
                let path = Some(path.trim().into());
                skills.extend(heading.take().map(|(name, enabled)| ListedSkill { name, path, enabled }));
            } else if heading.is_none() {
                let state = |mark, enabled| line.split_once(mark).map(|(name, _)| (name.to_owned(), enabled));
                heading = state(" [Enabled]", true).or_else(|| state(" [Disabled]", false));
            }
        }
        if skills.is_empty() {
            return Err(stage.unexpected("did not list its skills", &ended));
        }
        Ok(HostListing { skills, ..HostListing::default() })
    }

    fn ask(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Invocation {
        let policy = stage.scratch.folder.join("policy.toml");
        let closed = ["--policy", &policy.to_string_lossy(), "--allowed-mcp-server-names", "none", "-e", "none"];
        ([words(&closed), words(&["-o", "stream-json", "-p", prompt])].concat(), String::new())
    }

    fn catalog<'a>(&self, text: &'a str) -> Option<AdvertisedCatalog<'a>> {
        tagged_catalog(text)
    }

    fn delivery<'a>(&self, text: &'a str) -> Option<Mention<'a>> {
        let (name, rest) = text.strip_prefix("<activated_skill name=\"")?.split_once('"')?;
        let text = before_last(rest.split_once("<instructions>")?.1, "\n  </instructions>");
        Some(Mention { name, path: None, text })
    }

    fn on_event(&self, event: &Value, exchange: &mut Exchange) {
        match text(event, "/type") {
            Some("tool_use") => exchange.called(text(event, "/parameters/name")),
            Some("message") if text(event, "/role") == Some("assistant") => exchange.said(text(event, "/content"), ""),
            Some("result") if text(event, "/status") != Some("success") => {
                exchange.failed(text(event, "/error/message"))
            }
            _ => {}
        }
    }
}
