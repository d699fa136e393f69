//! A capability bundle: `verified.yaml`, a card for each capability, and its sources and tests.

mod card;
mod citations;
mod compile;
mod concordance;
mod history;
pub mod lifecycle;
mod output;
mod patch;
mod rules;
mod schema;
pub mod start;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use rayon::prelude::*;
use skillhold_model::capability::{BUNDLE_FILE, Capability, CapabilityId, Lineage};
use skillhold_model::text::Saved;
use skillhold_model::trigger_tests::TriggerTests;
use skillhold_model::yaml::YamlNode;
use skillhold_model::{RelPath, Result, SKILL_MD, SkillName, err, limits};

use self::card::CardFile;
use crate::finding::FileLine;
use crate::tree::Leaf;
use crate::{CheckFinding, FileTree};

pub use self::compile::{BuildShape, BundleLanguage, CompiledBundle};
pub use self::history::FILE as LAST_BUILD;
pub use self::output::Placement;

#[derive(Debug)]
pub struct Bundle {
    pub id: String,
    header: Header,
    language: BundleLanguage,
    pub capabilities: Vec<Capability>,
    /// The card of each capability that is served, in the same order.
    cards: Vec<Option<Result<CardFile>>>,
    tree: FileTree,
    saved: Saved,
    root: YamlNode,
    /// What is suspicious in the file, and did not stop the reading.
    warnings: Vec<CheckFinding>,
}

/// What the file says besides its id, language and capabilities.
#[derive(Debug)]
struct Header {
    title: String,
    /// The one skill of the single shape, and the router of the pack.
    entry: EntryPoint,
    router: EntryPoint,
    principles: Vec<String>,
    out_of_scope: Vec<String>,
    stop_conditions: Vec<String>,
    budget: usize,
}

#[derive(Debug, Clone)]
struct EntryPoint {
    name: SkillName,
    description: String,
}

/// One capability, and where the file has it.
#[derive(Debug, Clone, Copy)]
struct BundleMember<'a> {
    at: usize,
    own: &'a Capability,
    node: &'a YamlNode,
    card: Option<&'a CardFile>,
    tree: &'a FileTree,
}

#[derive(Debug, Default)]
pub struct BundleReport {
    pub findings: Vec<CheckFinding>,
    /// The capabilities that cite what the newest version of a source no longer has.
    pub revisit: BTreeSet<CapabilityId>,
    /// `None` if the file does not follow the schema.
    pub bundle: Option<Bundle>,
}

/// Checks the bundle in `tree` against every rule.
pub fn check(tree: FileTree) -> BundleReport {
    let mut report = match schema::read(tree) {
        Ok(bundle) => {
            let lineage = Lineage::of(&bundle.capabilities);
            let checks = [rules::structure, rules::writing, history::check];
            let others = || checks.map(|check| check(&bundle, &lineage));
            let ((cited, revisit), rest) = rayon::join(|| citations::check(&bundle), others);
            let findings = rest.into_iter().flatten().chain(cited).chain(bundle.warnings.clone()).collect();
            BundleReport { findings, revisit, bundle: Some(bundle) }
        }
        Err(findings) => BundleReport { findings, ..BundleReport::default() },
    };
    report.findings.sort();
    report.findings.dedup();
    report
}

impl BundleReport {
    pub fn require_no_error(self) -> Result<()> {
        first_error(self.findings)
    }
}

/// The first error among `findings`, with a count of the others.
fn first_error(findings: impl IntoIterator<Item = CheckFinding>) -> Result<()> {
    let mut errors = Vec::from_iter(findings.into_iter().filter(CheckFinding::is_error));
    errors.sort();
    let Some(mut first) = errors.first().cloned() else { return Ok(()) };
    if errors.len() > 1 {
        first.hint += &format!("; `skillhold bundle check` shows {} more", errors.len() - 1);
    }
    Err(first.into())
}

impl Bundle {
    /// Reads a bundle that follows the schema, whatever other rule it breaks.
    pub fn read(tree: FileTree) -> Result<Self> {
        schema::read(tree).or_else(|findings| {
            first_error(findings)?;
            Err(err!(BadBundle, "this is not a bundle").in_file(BUNDLE_FILE))
        })
    }

    /// Fails if it breaks a rule without which it cannot be compiled.
    pub fn require_structure(&self) -> Result<()> {
        first_error(rules::structure(self, &Lineage::of(&self.capabilities)))
    }

    /// The errors in how its cards are written.
    pub fn faults_of_writing(&self) -> Vec<CheckFinding> {
        self.each_active(|BundleMember { own, card, .. }| card.map(|card| card.check(&own.card)).unwrap_or_default())
            .concat()
    }

    fn members(&self) -> impl Iterator<Item = BundleMember<'_>> {
        (0..self.capabilities.len()).filter_map(|at| self.member(at))
    }

    fn member(&self, at: usize) -> Option<BundleMember<'_>> {
        let own = self.capabilities.get(at)?;
        let node = self.root.get("capabilities")?.items()?.get(at)?;
        let card = self.cards.get(at)?.as_ref().and_then(|card| card.as_ref().ok());
        Some(BundleMember { at, own, node, card, tree: &self.tree })
    }

    /// What `check` finds in each active capability.
    fn each_active<T: Send>(&self, check: impl Fn(BundleMember<'_>) -> T + Sync + Send) -> Vec<T> {
        Vec::from_iter(self.members().filter(|member| member.own.is_active())).into_par_iter().map(check).collect()
    }

    /// The line of a key at the top of the file, or of one inside that.
    fn place(&self, keys: &[&str]) -> FileLine<'static> {
        place(&self.root, keys)
    }

    /// The trigger tests of `capability`, in any of the formats that a skill's may have.
    pub fn tests(&self, capability: &Capability) -> Result<TriggerTests> {
        let path = tests_file(&capability.slug);
        let mut tests = TriggerTests::default();
        if let Some(leaf) = self.tree.get(&path) {
            let read = |bytes: Vec<u8>| tests.read(&bytes, Some(capability.slug.as_str()));
            leaf.bytes(limits::TESTS_BYTES).and_then(read).map_err(|error| error.in_file(path))?;
        }
        Ok(tests)
    }

    /// For each capability, the active others that lead to it by `also_read` or by a link in their cards.
    pub fn referrers(&self) -> Vec<BTreeSet<&SkillName>> {
        let lineage = Lineage::of(&self.capabilities);
        let mut referrers = vec![BTreeSet::new(); self.capabilities.len()];
        for BundleMember { own, card, .. } in self.members().filter(|member| member.own.is_active()) {
            let names = own.also_read.iter().map(String::as_str).chain(card.into_iter().flat_map(CardFile::siblings));
            let places = names.flat_map(|name| lineage.living(name)).filter(|other| other.id != own.id);
            for at in places.filter_map(|other| lineage.place(other.id.as_str())) {
                if let Some(referrers) = referrers.get_mut(at) {
                    referrers.insert(&own.slug);
                }
            }
        }
        referrers
    }
}

fn tests_file(slug: &SkillName) -> String {
    format!("tests/{slug}.json")
}

/// As deep along `keys` as `node` goes.
fn place(node: &YamlNode, keys: &[&str]) -> FileLine<'static> {
    FileLine(BUNDLE_FILE, keys.iter().fold(node, |node, key| node.get(key).unwrap_or(node)).line)
}

impl<'a> BundleMember<'a> {
    /// Its scripts and pictures, which are in a folder named as its card is.
    fn files(&self) -> impl Iterator<Item = (&'a RelPath, &'a Leaf)> + use<'a> {
        let all = self.tree.under(self.own.card.trim_end_matches(".md"));
        all.filter(|(path, _)| !path.file_name().eq_ignore_ascii_case(SKILL_MD))
    }

    fn place(&self, keys: &[&str]) -> FileLine<'static> {
        place(self.node, keys)
    }

    /// The line of item `at` of its list `key`.
    fn item(&self, key: &str, at: usize) -> FileLine<'static> {
        let item =
            self.node.get(key).filter(|list| !list.is_alias).and_then(YamlNode::items).and_then(|items| items.get(at));
        item.map_or_else(|| self.place(&[key]), |item| place(item, &[]))
    }
}
