//! Whole plugins: skills, commands, agents, hooks and MCP servers that are published together.
//!
//! Every format is [read](read) into one [`Plugin`], whose folder is installed in Claude Code's format. Claude Code
//! loads that as it is. For each other host the parts are [lowered](lower) into its own files and settings.

mod entry;
mod hooks;
mod hosts;
mod lower;
mod owned;
mod prompts;
mod read;
mod servers;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, RelPath, Result, SkillName};

use self::hooks::Hook;
pub(crate) use self::hosts::Dialect;
pub(crate) use self::lower::{Generated, Lowered};
pub use self::owned::OwnedPath;
use self::prompts::Prompt;
use self::servers::Server;
use crate::Host;
use crate::dependencies::Requirement;

/// Every installed plugin has this file.
pub const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";
/// Where a source tree has what a marketplace's entry adds to the plugin.
pub(crate) const ENTRY_FILE: &str = ".claude-plugin/marketplace-entry.json";
/// How a plugin names its own folder, whichever format it came in.
pub(crate) const ROOT_VARIABLE: &str = "${CLAUDE_PLUGIN_ROOT}";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Skill,
    Command,
    Agent,
    Hook,
    McpServer,
    /// Such as a language server, which only the host that it was written for knows.
    Other,
}

skillhold_model::shown_as_in_json!(PartKind);

impl Dialect {
    /// Whether it tells the skills of two plugins apart.
    pub(crate) fn has_namespaces(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }
}

impl PartKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Skill => "skill",
            Self::Command => "command",
            Self::Agent => "agent",
            Self::Hook => "hook",
            Self::McpServer => "MCP server",
            Self::Other => "other part",
        }
    }
}

#[derive(Debug)]
pub struct Plugin {
    /// What hosts put before the names of its parts.
    pub namespace: SkillName,
    pub version: Option<String>,
    pub skills: BTreeMap<SkillName, RelPath>,
    commands: Vec<Prompt>,
    agents: Vec<Prompt>,
    hooks: Vec<Hook>,
    servers: Vec<Server>,
    /// Its other files that Claude Code or Gemini CLI gives a meaning to, each with whether Claude Code does.
    others: Vec<(String, bool)>,
    /// The hosts that have a manifest of their own, and the kinds of part for which that replaces the main one.
    replaced: BTreeSet<(Dialect, PartKind)>,
    /// The digest of the folder of each file that a hook or a server names.
    programs: BTreeMap<RelPath, Digest>,
    pub(crate) requirements: Result<Vec<Requirement>>,
    /// What its skills ask for their scripts.
    pub(crate) permissions: Vec<String>,
    pub(crate) repairs: BTreeSet<String>,
    pub(crate) notes: Vec<String>,
}

/// One part of a plugin, as a plan shows it.
#[derive(Debug, Clone, Serialize)]
pub struct PlannedPart {
    pub kind: PartKind,
    pub name: String,
    /// The command or the URL of a hook or a server.
    pub runs: Option<String>,
    /// Whether the version before lacked it, or ran something else for it.
    #[serde(rename = "new")]
    pub is_new: bool,
    /// What each host that gets it calls it.
    pub given: BTreeMap<Host, String>,
    /// Why each other host does not.
    pub withheld: BTreeMap<Host, String>,
    /// What each host is given for it outside the plugin's folder.
    #[serde(skip)]
    places: BTreeMap<Host, Vec<owned::Place>>,
    #[serde(skip)]
    fingerprint: Digest,
}

impl PlannedPart {
    fn new(kind: PartKind, name: impl ToString) -> Self {
        let (given, withheld, places) = Default::default();
        Self {
            kind,
            name: name.to_string(),
            runs: None,
            is_new: true,
            given,
            withheld,
            places,
            fingerprint: Digest::of(""),
        }
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (self.kind, &self.name, self.fingerprint) == (other.kind, &other.name, other.fingerprint)
    }
}

/// One part, borrowed.
#[derive(Clone, Copy)]
enum Part<'p> {
    Skill(&'p SkillName, &'p RelPath),
    Command(&'p Prompt),
    Agent(&'p Prompt),
    Hook(&'p Hook),
    Server(&'p Server),
    Other(&'p str, bool),
}

impl Plugin {
    fn each_part(&self) -> impl Iterator<Item = Part<'_>> {
        let skills = self.skills.iter().map(|(name, path)| Part::Skill(name, path));
        let prompts = self.commands.iter().map(Part::Command).chain(self.agents.iter().map(Part::Agent));
        let programs = self.hooks.iter().map(Part::Hook).chain(self.servers.iter().map(Part::Server));
        let others = self.others.iter().map(|(name, is_claudes)| Part::Other(name, *is_claudes));
        skills.chain(prompts).chain(programs).chain(others)
    }

    fn describe(&self, part: Part<'_>) -> PlannedPart {
        let running = |kind, name: String, runs: String, all: String| {
            let programs = self.programs.iter().filter(|(path, _)| all.contains(path.as_str()));
            let fingerprint = Digest::of(format!("{all}{:?}", Vec::from_iter(programs)));
            PlannedPart { runs: Some(runs), fingerprint, ..PlannedPart::new(kind, name) }
        };
        match part {
            Part::Skill(name, _) => PlannedPart::new(PartKind::Skill, name),
            Part::Command(prompt) => PlannedPart::new(PartKind::Command, &prompt.name),
            Part::Agent(prompt) => PlannedPart::new(PartKind::Agent, &prompt.name),
            Part::Hook(hook) => running(PartKind::Hook, hook.name(), hook.runs(), hook.handler.to_string()),
            Part::Server(one) => running(PartKind::McpServer, one.name.clone(), one.runs(), one.entry.to_string()),
            Part::Other(name, _) => PlannedPart::new(PartKind::Other, name),
        }
    }

    /// Its parts, with no word of hosts.
    pub fn parts(&self) -> Vec<PlannedPart> {
        self.each_part().map(|part| self.describe(part)).collect()
    }

    pub(crate) fn prompt_files(&self) -> BTreeSet<&RelPath> {
        self.commands.iter().chain(&self.agents).map(|prompt| &prompt.path).collect()
    }

    pub(crate) fn names_of_parts(&self) -> BTreeMap<PartKind, Vec<String>> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        self.parts().into_iter().for_each(|part| names.entry(part.kind).or_default().push(part.name));
        names
    }
}
