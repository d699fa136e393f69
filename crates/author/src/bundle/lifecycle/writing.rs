//! Writes a step into the text of `verified.yaml`, and reads that back. It must say just what was meant, and
//! break no new rule.

use std::collections::BTreeMap;

use skillhold_model::capability::{BUNDLE_FILE, Capability, Lineage};
use skillhold_model::yaml::YamlNode;
use skillhold_model::{Code, Error, RelPath, Result};
use skillhold_store::File;

use super::LifecycleOutcome;
use super::draft::Draft;
use crate::bundle::{Bundle, patch, rules, schema};
use crate::{CheckFinding, FileTree};

impl Draft<'_> {
    pub(super) fn write(mut self) -> Result<LifecycleOutcome> {
        let before = self.bundle;
        let meant = self.all();
        let Some(node) = before.root.get("capabilities").filter(|_| !self.changed.is_empty()) else {
            return Ok(self.outcome);
        };
        let [old, new] = [&before.capabilities, &meant].map(|list| serde_json::to_value(list).unwrap_or_default());
        let text = patch::patched(&before.saved.text, &before.root, node, &old, &new);
        self.outcome.edits.insert(RelPath::new(BUNDLE_FILE)?, Some(File::plain(before.saved.like(&text))));

        let after = read_back(before.tree.clone().with(&self.outcome.edits))?;
        if !says_just(&after, &meant, before) {
            return Err(by_hand());
        }
        if let Some(finding) = new_error(before, &after) {
            return Err(unplaced(finding));
        }
        self.outcome.capabilities = self.changed.keys().filter_map(|at| after.capabilities.get(*at).cloned()).collect();
        Ok(self.outcome)
    }
}

/// Bad YAML is the patch's fault. A bad value, such as a title that is too short, is the author's.
fn read_back(tree: FileTree) -> Result<Bundle> {
    let (saved, root) = schema::parse(&tree).map_err(|_| by_hand())?;
    let first_error = |findings: Vec<CheckFinding>| findings.into_iter().find(CheckFinding::is_error);
    schema::interpret(tree, saved, root).map_err(|findings| first_error(findings).map_or_else(by_hand, unplaced))
}

fn by_hand() -> Error {
    let message = "this change cannot be made without changing more, as where a YAML anchor shares a value";
    Error::new(Code::BadBundle, message)
        .in_file(BUNDLE_FILE)
        .hint("write the shared value out, or make the change by hand")
}

/// Its line is that of a text which is never written.
fn unplaced(finding: CheckFinding) -> Error {
    Error { file: None, line: None, ..Error::from(finding) }
}

/// Whether `after` has the capabilities that were `meant`, and all else as it was `before`.
fn says_just(after: &Bundle, meant: &[Capability], before: &Bundle) -> bool {
    let count = before.capabilities.len();
    after.capabilities.iter().map(unordered).eq(meant.iter().map(unordered))
        && unread(&after.root, count) == unread(&before.root, count)
}

/// An error of structure that is one more of its rule than there were `before`. A step may leave old ones.
fn new_error(before: &Bundle, after: &Bundle) -> Option<CheckFinding> {
    let errors = |bundle: &Bundle| {
        rules::structure(bundle, &Lineage::of(&bundle.capabilities)).into_iter().filter(CheckFinding::is_error)
    };
    let mut known = BTreeMap::new();
    for finding in errors(before) {
        *known.entry(finding.rule).or_insert(0) += 1;
    }
    errors(after).find(|finding| {
        let left = known.entry(finding.rule).or_insert(0);
        *left -= 1;
        *left < 0
    })
}

/// The values that no step changes: all but those of the contract in the first `count` capabilities.
fn unread(root: &YamlNode, count: usize) -> Vec<serde_json::Value> {
    let capabilities = root.get("capabilities").and_then(YamlNode::items).unwrap_or_default().iter().take(count);
    let own = capabilities.flat_map(YamlNode::entries).filter(|(key, _)| !schema::KEYS.contains(key) && *key != "<<");
    root.entries().filter(|(key, _)| *key != "capabilities").chain(own).map(|(_, value)| value.to_json()).collect()
}

/// A patch puts a new name in an old one's place, or last.
fn unordered(capability: &Capability) -> Capability {
    let mut capability = capability.clone();
    for list in [&mut capability.also_read, &mut capability.aliases] {
        list.sort();
        list.dedup();
    }
    capability
}
