//! `discover`, against stand-ins for the registries and with GitHub served from a folder.

mod listed;
mod registries;
mod results;
mod team;

use std::process::Command;

use serde_json::Value;

use crate::stand_ins::registries::{Kind, Registry};
use crate::world::{Run, World, strings};

pub(crate) const FORMS: &str = "Fills in PDF forms, and reads their fields.";
pub(crate) const TIDES: &str = "Works out tide tables for harbours.";

/// A world whose public registries are stand-ins, so that no test can reach the real ones.
pub(crate) struct Market {
    pub world: World,
    pub skills_sh: Registry,
    pub clawhub: Registry,
}

impl Market {
    pub(crate) fn new(skills_sh: Vec<Value>, clawhub: Vec<Value>) -> Self {
        let world = World::new();
        let hub = world.url("hub");
        world.write("home/.gitconfig", format!("[url \"{hub}/\"]\ninsteadOf = https://github.com/\n[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n"));
        Self {
            world,
            skills_sh: Registry::start(Kind::SkillsSh, skills_sh),
            clawhub: Registry::start(Kind::ClawHub, clawhub),
        }
    }

    pub(crate) fn empty() -> Self {
        Self::new(Vec::new(), Vec::new())
    }

    /// Commits a skill to `owner/kit`.
    pub(crate) fn publish(&self, owner: &str, name: &str, description: &str) {
        let text = format!("---\nname: {name}\ndescription: {description}\n---\n\nSteps of {owner}.\n");
        self.world.write(&format!("hub/{owner}/kit.git/skills/{name}/SKILL.md"), text);
        self.world.commit(&format!("hub/{owner}/kit.git"));
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.world.command(words);
        command.envs(self.skills_sh.variable()).envs(self.clawhub.variable());
        command
    }

    pub(crate) fn run(&self, words: &str) -> Run {
        Run::of(&mut self.command(words))
    }

    /// Asks `registry` alone, and audits nothing.
    fn ask(&self, registry: &Registry, words: &str) -> Run {
        let mut command = self.command(&format!("discover {words} --json --audit 0 --registry {}", registry.name()));
        Run::of(command.envs(registry.variable()).env("SKILLHOLD_TIMEOUT", "2"))
    }

    /// Installs what a match names, and gives the names of all that is then installed.
    #[track_caller]
    fn add(&self, source: &str) -> Vec<String> {
        Run::of(self.command("add -a codex -y").arg(source)).exits(0);
        self.world.listed()
    }
}

#[track_caller]
pub(crate) fn sources(run: &Run) -> Vec<String> {
    strings(&run.json()["data"]["matches"], "/source")
}

/// What the answer says of its registries.
fn lacks(run: &Run) -> Vec<String> {
    let mut all = strings(&run.json()["confidence"]["degradation"], "");
    all.retain(|lack| lack.starts_with("registry_"));
    all
}
