//! The six hosts that can be started. Each has a driver, which knows its flags, its settings and
//! how it words skills. Adding a host is adding one.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod kimi;
mod opencode;

use serde_json::Value;
use skillhold_model::Result;

use crate::Exchange;
use crate::stage::ProbeEnv;
use crate::wire::Wire;

/// What a host is given for a key. The recorder takes any.
const NO_KEY: &str = "skillhold-probe";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Kimi,
    Copilot,
}

impl Agent {
    /// The name of its program.
    pub fn program(self) -> &'static str {
        self.driver().facts().program
    }

    /// The version that its driver is tested with.
    pub(crate) fn tested_version(self) -> &'static str {
        self.driver().facts().version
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

pub(crate) struct DriverFacts {
    pub program: &'static str,
    pub version: &'static str,
    pub wire: Wire,
    /// The tool that loads a skill, and its argument for the name.
    pub tool: Option<(&'static str, &'static str)>,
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
    pub skills: Vec<HostListedSkill>,
    /// The path of each skill that it could not load, and its reason.
    pub faults: Vec<(String, String)>,
}

#[derive(Debug)]
pub(crate) struct HostListedSkill {
    pub name: String,
    pub path: Option<String>,
    pub enabled: bool,
}

impl HostListedSkill {
    /// From an object with a `name`, perhaps `enabled`, and the path under `path_key`.
    fn of(entry: &Value, path_key: &str) -> Option<Self> {
        let name = entry.get("name")?.as_str()?.to_owned();
        let path = entry.get(path_key).and_then(Value::as_str);
        Some(Self { name, path: path.map(str::to_owned), enabled: entry.get("enabled") != Some(&Value::Bool(false)) })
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
    fn facts(&self) -> DriverFacts;

    /// Writes the host's settings and sets its variables, for the recorder or for the user's model.
    fn prepare(&self, stage: &mut ProbeEnv<'_>) -> Result<()>;

    fn list(&self, stage: &ProbeEnv<'_>) -> Result<HostListing>;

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
    fn hear(&self, event: &Value, exchange: &mut Exchange);

    /// Puts one prompt to the user's model.
    fn converse(&self, stage: &ProbeEnv<'_>, prompt: &str) -> Result<Exchange> {
        let (arguments, input) = self.ask(stage, prompt);
        let mut talk = stage.talk(&arguments)?;
        if !input.is_empty() {
            talk.say(input);
        }
        talk.close_input();
        let mut exchange = Exchange::default();
        while let Some(event) = (!exchange.has_gone_on_too_long()).then(|| talk.next()).flatten() {
            self.hear(&event, &mut exchange);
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
        Some(Mention { name, text, path: path.split("</location>").next().filter(|path| path.starts_with('/')) })
    });
    Some(AdvertisedCatalog { block, skills: skills.collect() })
}
