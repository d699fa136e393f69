//! Example requests, as a person teaches them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skillhold_model::SkillName;
use skillhold_model::text::one_line;

use crate::{RevisionDiff, RevisionEntries, RevisionEntry};

/// A request that a skill is for. A revision has it as an intent.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Example {
    pub skill: SkillName,
    pub request: String,
}

/// A request that does not get the answer that it should. `None` is a refusal.
#[derive(Debug, Clone, Serialize)]
pub struct Misrouted {
    pub request: String,
    pub expected: Option<SkillName>,
    pub first: Option<SkillName>,
}

impl Example {
    pub fn of(entry: &RevisionEntry) -> Option<Self> {
        let RevisionEntry::Intent { skill, text } = entry else { return None };
        Some(Self { skill: skill.clone(), request: text.clone() })
    }

    pub fn entry(&self) -> RevisionEntry {
        RevisionEntry::Intent { skill: self.skill.clone(), text: self.request.clone() }
    }

    pub fn wording(&self) -> String {
        wording(&self.request)
    }
}

/// Requests that differ only in case and spacing are the same.
pub(crate) fn wording(request: &str) -> String {
    one_line(request).to_lowercase()
}

impl RevisionEntries {
    pub fn examples(&self) -> impl Iterator<Item = Example> {
        self.0.iter().filter_map(Example::of)
    }

    /// The change that teaches `examples`. A request that was another skill's example is taken from that skill.
    pub fn teaching(&self, examples: &[Example]) -> RevisionDiff {
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for example in examples {
            wanted.entry(example.wording()).or_default().insert(&example.skill);
        }
        let is_moved = |old: &Example| wanted.get(&old.wording()).is_some_and(|skills| !skills.contains(&old.skill));
        let mut known = BTreeSet::from_iter(self.examples().map(|old| (old.wording(), old.skill)));
        let new = examples.iter().filter(|example| known.insert((example.wording(), example.skill.clone())));
        RevisionDiff {
            added: Vec::from_iter(BTreeSet::from_iter(new.map(Example::entry))),
            removed: self.examples().filter(is_moved).map(|old| old.entry()).collect(),
        }
    }
}
