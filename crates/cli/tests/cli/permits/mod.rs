//! The policy, wherever no sandbox is needed to see it work. `real::sandbox` has the rest.

mod definitions;
mod grants;
mod installs;
mod log;
pub(crate) mod rail;
mod unguarded;

use serde_json::Value;

use crate::world::{World, skill};

pub(crate) const POLICY: &str = "home/.config/skillhold/policy.toml";

/// `CAPABILITY DECISION KEY=VALUE…` as a rule.
pub(crate) fn rule(words: &str) -> String {
    let mut words = words.split(' ');
    let capability = words.next().unwrap();
    let decision = words.next().unwrap();
    let more = String::from_iter(words.map(|pair| format!("{}'\n", pair.replacen('=', " = '", 1))));
    format!("[[rule]]\ncapability = '{capability}'\ndecision = '{decision}'\n{more}")
}

pub(crate) fn asking(name: &str, permissions: &str) -> String {
    skill(name).replacen("\n---", &format!("\nmetadata:\n  permissions: {permissions}\n---"), 1)
}

impl World {
    pub(crate) fn set_rules(&self, rules: &[&str]) {
        self.write(POLICY, String::from_iter(rules.iter().map(|words| rule(words))));
    }

    /// Overrides some keys of a built-in definition.
    pub(crate) fn define(&self, capability: &str, keys: Value) {
        let listed = World::new().run("permit list --json").json();
        let mut definition = listed["permissions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|one| one["capability"] == capability)
            .unwrap()
            .clone();
        definition.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.write(&format!("home/.config/skillhold/permissions/{capability}.json"), definition.to_string());
    }

    /// The word that `permit explain` has for the skill `a` and `permission`.
    #[track_caller]
    pub(crate) fn verdict(&self, permission: &str) -> String {
        self.run(&format!("permit explain a {permission} --json")).json()["decisions"][0]["decision"]
            .as_str()
            .unwrap()
            .into()
    }

    /// The entries of the log that pass `filter`.
    pub(crate) fn logged(&self, filter: &str) -> Vec<Value> {
        let log = self.run(&format!("permit log --json {filter}")).exits(0).json();
        log["decisions"].as_array().unwrap().iter().map(|one| one["entry"].clone()).collect()
    }
}
