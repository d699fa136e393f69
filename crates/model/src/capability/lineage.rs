//! What each name in a list of capabilities leads to.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use super::{Capability, CapabilityStatus, lookup_form};
use crate::SkillName;

/// Capabilities are identified by their index in the list. Nothing here trusts the list to be free of cycles.
#[derive(Debug)]
pub struct Lineage<'a> {
    all: &'a [Capability],
    /// Of two with one name, the first has it.
    owners: HashMap<SkillName, usize>,
    /// Those that supersede each name.
    successors: HashMap<SkillName, Vec<usize>>,
    /// For each place, the end of the line of sole successors from there, once it has been walked.
    shortcuts: Vec<OnceLock<usize>>,
}

impl<'a> Lineage<'a> {
    pub fn of(all: &'a [Capability]) -> Self {
        let mut owners = HashMap::new();
        let mut successors = HashMap::<_, Vec<_>>::new();
        for (at, capability) in all.iter().enumerate() {
            for name in capability.names() {
                owners.entry(name).or_insert(at);
            }
            for name in capability.supersedes.iter().filter_map(|name| lookup_form(name)) {
                successors.entry(name).or_default().push(at);
            }
        }
        Self { all, owners, successors, shortcuts: vec![OnceLock::new(); all.len()] }
    }

    /// The capability that has `name` as its id, its slug or an alias.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.owners.get(&lookup_form(name)?).copied()
    }

    pub fn named(&self, name: &str) -> Option<&'a Capability> {
        self.all.get(self.place(name)?)
    }

    fn successors(&self, name: Option<SkillName>) -> impl Iterator<Item = usize> {
        name.and_then(|name| self.successors.get(&name)).into_iter().flatten().copied()
    }

    /// The direct successors of the capability at `at`.
    pub fn next(&self, at: usize) -> Vec<usize> {
        match self.all.get(at) {
            Some(old) if old.status == CapabilityStatus::Deprecated => {
                old.names().flat_map(|name| self.successors(Some(name))).collect()
            }
            Some(old) => old.became().iter().filter_map(|name| self.place(name)).collect(),
            None => Vec::new(),
        }
    }

    /// The first place from `at` on that has no successor or several, or that closes a cycle.
    fn end_of_line(&self, mut at: usize) -> usize {
        let mut line = BTreeSet::new();
        let end = loop {
            if let Some(end) = self.shortcuts.get(at).and_then(OnceLock::get) {
                break *end;
            }
            match self.next(at).as_slice() {
                [next] if line.insert(at) => at = *next,
                _ => break at,
            }
        };
        for shortcut in line.into_iter().filter_map(|place| self.shortcuts.get(place)) {
            shortcut.get_or_init(|| end);
        }
        end
    }

    /// Where `name` leads in the end, in the list's order: to active capabilities, or to deprecated ones
    /// that nothing supersedes.
    pub fn resolve(&self, name: &str) -> Vec<&'a Capability> {
        let mut pending = self.place(name).map_or_else(|| self.successors(lookup_form(name)).collect(), |at| vec![at]);
        let mut seen = BTreeSet::new();
        let mut ends = BTreeSet::new();
        while let Some(at) = pending.pop().map(|at| self.end_of_line(at)) {
            if seen.insert(at) {
                let next = self.next(at);
                ends.extend(next.is_empty().then_some(at));
                pending.extend(next);
            }
        }
        let ends = ends.into_iter().filter_map(|at| self.all.get(at));
        ends.filter(|end| matches!(end.status, CapabilityStatus::Active | CapabilityStatus::Deprecated)).collect()
    }

    /// The active ones among those.
    pub fn living(&self, name: &str) -> impl Iterator<Item = &'a Capability> + use<'a> {
        self.resolve(name).into_iter().filter(|end| end.is_active())
    }
}
