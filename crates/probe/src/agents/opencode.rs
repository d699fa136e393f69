//! OpenCode.

use std::ffi::OsStr;
use std::path::PathBuf;

use serde_json::{Value, json};
use skillhold_model::{Code, Result, json};

use super::{AdvertisedCatalog, Driver, HostListing, Invocation, Mention, NO_KEY, tagged_catalog, words};
use crate::settings::HostSettings;
use crate::stage::ProbeEnv;
use crate::wire::text;
use crate::{Exchange, ProbeMachine};

pub(super) struct OpenCode;

const AT_HOME: [&str; 3] =
    [".config/opencode/config.json", ".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"];
const IN_PROJECT: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];

/// The variable that names one more folder of settings and skills.
const EXTRA_FOLDER: &str = "OPENCODE_CONFIG_DIR";
/// Each takes some folders of skills, or some instructions, away.
const SWITCHES: [&str; 5] = [
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT",
    "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
];

/// The folders of skills that it reads only when a variable names them, and so have no usual place.
pub(crate) fn extra_skill_folders(machine: &ProbeMachine) -> Vec<PathBuf> {
    let named = machine.variable(EXTRA_FOLDER).map(|folder| machine.project.join(folder));
    named.iter().flat_map(|folder| ["skills", "skill"].map(|inner| folder.join(inner))).collect()
}

/// `permission.skill` from each place that the host takes it from, in the host's order.
fn skill_permissions(stage: &mut ProbeEnv<'_>) -> HostSettings {
    const KEYS: [&str; 1] = ["permission.skill"];
    let text = |name| stage.machine.variable(name).and_then(OsStr::to_str);
    let inline = |name| text(name).and_then(|json| json::parse::<Value>(json.as_bytes(), Code::BadSettings).ok());
    let named = text("OPENCODE_CONFIG").map(str::to_owned);
    let extra = text(EXTRA_FOLDER).map(|folder| ["json", "jsonc"].map(|end| format!("{folder}/opencode.{end}")));
    let overrides = [
        inline("OPENCODE_CONFIG_CONTENT").and_then(|settings| settings.pointer("/permission/skill").cloned()),
        inline("OPENCODE_PERMISSION").and_then(|permissions| permissions.get("skill").cloned()),
    ];
    let later = named.as_deref().into_iter().chain(IN_PROJECT).chain(extra.iter().flatten().map(String::as_str));
    let mut settings = stage.carry(&AT_HOME, &Vec::from_iter(later), &KEYS);
    for skill in overrides.into_iter().flatten() {
        settings.merge(json!({ "permission": { "skill": skill } }));
    }
    settings
}

impl Driver for OpenCode {
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()> {
        let machine = stage.machine;
        let mut settings = skill_permissions(stage);
        // It would put a file or a variable in the place of `{file:PATH}` or `{env:NAME}`, also in a key.
        if ["{file:", "{env:"].iter().any(|reference| Value::from(settings.clone()).to_string().contains(reference)) {
            let note = "`permission.skill` refers to a file or a variable, so the host was started without it";
            stage.notes.push(note.into());
            settings = HostSettings::default();
        }
        settings.merge(json!({ "autoupdate": false, "share": "disabled", "snapshot": false }));
        stage.variables(&[
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ("OPENCODE_DB", ":memory:"),
            ("npm_config_offline", "true"),
        ]);
        stage.inherit(&SWITCHES);
        // The real folder may have plugins, which would run.
        for real in extra_skill_folders(machine) {
            let copy = stage.scratch.folder.join("opencode");
            stage.mirror.add(&real, &copy.join(real.file_name().unwrap_or_default()))?;
            stage.variable(EXTRA_FOLDER, copy);
        }
        // Its skill tool runs ripgrep, which it downloads to one of these if the PATH has none.
        stage
            .extend_path(&[".cache/opencode/bin", ".local/share/opencode/bin"].map(|folder| machine.home.join(folder)));
        if let Some(url) = stage.recorder.clone() {
            let options = json!({ "baseURL": format!("{url}/v1"), "apiKey": NO_KEY });
            let provider = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "m": {} } });
            settings.merge(
                json!({ "model": "probe/m", "enabled_providers": ["probe"], "provider": { "probe": provider } }),
            );
            stage.variables(&[("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1")]);
        } else {
            let mut own = stage.carry(&AT_HOME, &[], &["model", "provider", "enabled_providers", "disabled_providers"]);
            let [home, beside] = [machine.home.clone(), machine.at_home(stage.agent, ".config/opencode")]
                .map(|folder| format!("{{file:{}/", folder.display()));
            own.rewrite(&|text| Some(text.replace("{file:~/", &home).replace("{file:./", &beside)));
            settings.merge(own);
            let skill = settings.get("permission.skill").cloned().unwrap_or_else(|| "allow".into());
            settings.merge(json!({ "permission": { "*": "deny", "skill": skill } }));
            // The sign-in, the model last used and the providers' code stay where they are.
            for (name, usual) in
                [("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state"), ("XDG_CACHE_HOME", ".cache")]
            {
                let real = machine.variable(name).map(OsStr::to_owned);
                stage.variable(name, real.unwrap_or_else(|| machine.home.join(usual).into()));
            }
            stage.set_home();
            let others = ["XDG_CONFIG_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"];
            others.iter().for_each(|name| stage.unset(name));
        }
        settings.write(&stage.home.join(".config/opencode/opencode.json"))
    }

    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing> {
        let ended = stage.run(&["debug", "skill"], "")?;
        let skills: Vec<Value> =
            serde_json::from_str(&ended.stdout).map_err(|_| stage.unexpected("did not list its skills", &ended))?;
        Ok(HostListing::of(&skills, "/location"))
    }

    /// `--auto` answers for a person where a skill is set to `ask`. A title spares a request.
    fn ask(&self, _stage: &ProbeEnv<'_>, prompt: &str) -> Invocation {
        (words(&["run", "--pure", "--auto", "--format", "json", "--title", "probe"]), prompt.to_owned())
    }

    fn catalog<'a>(&self, text: &'a str) -> Option<AdvertisedCatalog<'a>> {
        tagged_catalog(text)
    }

    fn delivery<'a>(&self, text: &'a str) -> Option<Mention<'a>> {
        let (name, rest) = text.strip_prefix("<skill_content name=\"")?.split_once('"')?;
        let closed = rest.rsplit_once("\nBase directory for this skill: ");
        let (text, path) = closed.map_or((rest, None), |(text, after)| (text, after.lines().next()));
        Some(Mention { name, path: path.filter(|path| std::path::Path::new(path).is_absolute()), text })
    }

    fn on_event(&self, event: &Value, exchange: &mut Exchange) {
        match text(event, "/type") {
            Some("tool_use") => exchange.called(text(event, "/part/state/input/name")),
            Some("text") => exchange.said(text(event, "/part/text"), "\n"),
            Some("error") => exchange.failed(text(event, "/error/data/message")),
            _ => {}
        }
    }
}
