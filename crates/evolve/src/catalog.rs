//! What the loop asks of the skills that it is about.

use std::collections::BTreeSet;

use skillhold_model::{Result, SkillName};

use crate::{RevisionEntries, RevisionEntry};

#[derive(Debug, Clone)]
pub struct SkillFacts {
    pub description: String,
    /// Whether it is behind the router. `None` where it cannot be moved, as for one card of a bundle.
    pub routed: Option<bool>,
}

/// A skill that the router does not serve.
#[derive(Debug, Clone)]
pub struct UnservedSkill {
    pub name: SkillName,
    /// The source that has it, or `None` if it is only disabled.
    pub source: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct ReplayRequest<'a> {
    pub request: &'a str,
    /// Rank as if this skill had learned nothing.
    pub untaught: Option<&'a SkillName>,
}

#[derive(Debug, Clone)]
pub struct ReplayAnswer {
    pub offered: Vec<SkillName>,
    pub fits: bool,
    pub micros: u32,
    pub is_hybrid: bool,
}

pub trait SkillCatalog {
    /// `None` if nothing has that name.
    fn facts(&self, skill: &SkillName) -> Option<SkillFacts>;
    /// The stems of the words of `text` that carry its meaning.
    fn words(&self, text: &str) -> BTreeSet<String>;
    /// What the skill says that it is not for.
    fn boundaries(&self, skill: &SkillName) -> Vec<String>;
    /// For each request, a skill that is not served and would meet it.
    fn elsewhere(&mut self, requests: &[&str]) -> Vec<Option<UnservedSkill>>;
    /// The change to the newest version that is at hand, if that is another.
    fn newer_version(&mut self, skill: &SkillName) -> Option<RevisionEntry>;
    /// Whether `entry` is a version that asks for, or is seen to use, what the installed one does not.
    /// `None` if its files cannot be had.
    fn widens(&mut self, entry: &RevisionEntry) -> Option<bool>;
    /// The requests that the skill's own tests say that it fits.
    fn trigger_tests(&self, _skill: &SkillName) -> Vec<String> {
        Vec::new()
    }
    /// Answers from now on without having seen those of `asked` that are trigger tests of their skill.
    fn hold_out(&mut self, _asked: &[(&str, &SkillName)]) -> Result<()> {
        Ok(())
    }
    /// What the router would answer under `layer`.
    fn answers(&mut self, layer: &RevisionEntries, probes: &[ReplayRequest<'_>]) -> Result<Vec<ReplayAnswer>>;
}
