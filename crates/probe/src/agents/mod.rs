//! A driver for each host, which knows its flags, its settings and how it words skills. Adding a host is adding
//! one, and a row in [`Agent::facts`].

mod claude;
mod codex;
mod copilot;
mod gemini;
mod kimi;
pub(crate) mod opencode;

use serde_json::Value;
use skillhold_model::Result;

use crate::mirror::Mirror;
use crate::stage::{ModelChoice, ProbeEnv};
use crate::wire::text;
use crate::{Agent, Exchange, PluginListing, PluginQuery, ProbeMachine, SkillRoot};

/// What a host is given for a key. The recorder takes any.
const NO_KEY: &str = "skillhold-probe";

impl Agent {
    /// Makes a scratch environment with the skills at `roots`, and with the host's settings written.
    pub(crate) fn stage<'a>(
        self,
        machine: &'a ProbeMachine,
        roots: &[SkillRoot],
        mirror: Mirror,
        model: ModelChoice,
    ) -> Result<ProbeEnv<'a>> {
        let mut stage = ProbeEnv::new(machine, self, roots, mirror, model)?;
        self.driver().prepare(&mut stage).map(|()| stage)
    }

    pub(crate) fn driver(self) -> &'static dyn Driver {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
            Self::Gemini => &gemini::Gemini,
            Self::OpenCode => &opencode::OpenCode,
            Self::Kimi => &kimi::Kimi,
            Self::Copilot => &copilot::Copilot,
        }
    }
}

/// A skill as a host names it, in its listing, its catalog or a delivery.
#[derive(Debug, Default)]
pub(crate) struct Mention<'a> {
    pub name: &'a str,
    pub path: Option<&'a str>,
    /// The description in a catalog, and the body in a delivery.
    pub text: &'a str,
}

/// The host's own account of the skills that it has found.
#[derive(Debug, Default)]
pub(crate) struct HostListing {
    pub skills: Vec<ListedSkill>,
    /// The path of each skill that it could not load, and its reason.
    pub faults: Vec<(String, String)>,
    /// `None` if it lists no agents.
    pub agents: Option<Vec<String>>,
}

#[derive(Debug)]
pub(crate) struct ListedSkill {
    pub name: String,
    pub path: Option<String>,
    pub enabled: bool,
}

impl HostListing {
    /// From objects with a `name`, perhaps `enabled`, and the path at `path`.
    fn of<'a>(entries: impl IntoIterator<Item = &'a Value>, path: &str) -> Self {
        let skill = |entry: &Value| {
            let name = text(entry, "/name")?.to_owned();
            let enabled = entry.get("enabled") != Some(&Value::Bool(false));
            Some(ListedSkill { name, path: text(entry, path).map(str::to_owned), enabled })
        };
        Self { skills: entries.into_iter().filter_map(skill).collect(), ..Self::default() }
    }
}

/// The skills that a request tells the model of.
#[derive(Debug)]
pub(crate) struct AdvertisedCatalog<'a> {
    pub block: &'a str,
    pub skills: Vec<Mention<'a>>,
}

/// The arguments and the standard input of one start.
pub(crate) type Invocation = (Vec<String>, String);

pub(crate) trait Driver: Sync {
    /// Writes the host's settings and sets its variables, for the recorder or for the user's model.
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()>;

    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing>;

    /// Passes on the settings that have the hooks and servers of a plugin. No session may be started after this.
    fn prepare_plugin(&self, _stage: &mut ProbeEnv<'_>, _plugin: &PluginQuery<'_>) -> Result<()> {
        Ok(())
    }

    /// The hooks and servers of a plugin, as far as the host can list them without running any.
    fn list_plugin(&self, _stage: &ProbeEnv<'_>, _plugin: &PluginQuery<'_>) -> Result<PluginListing> {
        Ok(PluginListing::default())
    }

    /// Puts one prompt to the host, with nobody at the terminal.
    fn ask(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Invocation;

    /// Calls skills by name as a person would, if the host allows that without a terminal.
    fn call_by_hand(&self, _stage: &ProbeEnv<'_>, _names: &[&str]) -> Option<Invocation> {
        None
    }

    /// The catalog, if this text of a request holds it.
    fn catalog<'a>(&self, text: &'a str) -> Option<AdvertisedCatalog<'a>>;

    /// The skill, if this text of a request delivers one.
    fn delivery<'a>(&self, text: &'a str) -> Option<Mention<'a>>;

    /// Takes in one line that the host printed in a live trial.
    fn on_event(&self, event: &Value, exchange: &mut Exchange);

    /// Puts one prompt to the user's model.
    fn converse(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Result<Exchange> {
        let (arguments, input) = self.ask(stage, prompt);
        let mut talk = stage.talk(&arguments)?;
        if !input.is_empty() {
            talk.say(input);
        }
        talk.close_input();
        let mut exchange = Exchange::default();
        while let Some(event) = (!exchange.is_cut_off()).then(|| talk.next()).flatten() {
            self.on_event(&event, &mut exchange);
        }
        exchange.settle(stage, talk)
    }
}

fn words(all: &[&str]) -> Vec<String> {
    all.iter().map(|word| (*word).to_owned()).collect()
}

/// What stands between the first `open` and the `close` after it.
fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// `text` without the last `close` and what follows. A text that was cut has none.
fn before_last<'a>(text: &'a str, close: &str) -> &'a str {
    text.rsplit_once(close).map_or(text, |(before, _)| before)
}

/// The `<available_skills>` block that three hosts send. It is not XML: two of them escape nothing.
fn tagged_catalog(text: &str) -> Option<AdvertisedCatalog<'_>> {
    let block = text.split_once("<available_skills>\n")?.1.rsplit_once("</available_skills>")?.0;
    let skills = block.split("<skill>\n").filter_map(|entry| {
        let (name, rest) = entry.trim_start().strip_prefix("<name>")?.split_once("</name>")?;
        let (before, path) = rest.rsplit_once("<location>").map_or((rest, ""), |(before, after)| (before, after));
        let text = before.split_once("<description>").map_or("", |(_, text)| before_last(text, "</description>"));
        Some(Mention {
            name,
            text,
            path: path.split("</location>").next().filter(|path| std::path::Path::new(path).is_absolute()),
        })
    });
    Some(AdvertisedCatalog { block, skills: skills.collect() })
}
