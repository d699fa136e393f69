//! What the last build promised: each id, what it was called, and what it said at which revision.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use skillhold_model::capability::{Capability, CapabilityId, Lineage, lookup_form};
use skillhold_model::{Code, Digest, RelPath, Result, json, limits};
use skillhold_store::File;

use super::{Bundle, BundleMember};
use crate::tree::Leaf;
use crate::{CheckFinding, CheckRule, FileEdits};

/// Beside `verified.yaml`, and meant to be committed with it.
pub const FILE: &str = "last-build.json";
const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LastBuild {
    version: u32,
    bundle_id: String,
    capabilities: BTreeMap<CapabilityId, BuiltCapability>,
    /// The ids that only a `supersedes` keeps alive.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    superseded: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct BuiltCapability {
    revision: u64,
    digest: Digest,
    /// Its slug and aliases.
    names: Vec<String>,
}

/// Covers its card, its own files and each field but `revision`. How they were saved does not count.
fn digest(member: BundleMember<'_>) -> Digest {
    let fields = serde_json::to_string(&Capability { revision: 0, ..member.own.clone() }).unwrap_or_default();
    let card = member.card.iter().flat_map(|card| card.text().trim_end().lines()).map(str::trim_end);
    // Git may change the line ends of any text.
    let content =
        |leaf: &Leaf| leaf.page().map_or_else(|_| leaf.blob.digest().ok(), |saved| Some(Digest::of(saved.text)));
    let files = member.files().filter(|_| member.card.is_some());
    let files = files.filter_map(|(path, leaf)| Some(format!("\0{path} {}", content(leaf)?)));
    Digest::of(Vec::from_iter([&*fields].into_iter().chain(card)).join("\n") + &String::from_iter(files))
}

pub(super) fn check(bundle: &Bundle, lineage: &Lineage<'_>) -> Vec<CheckFinding> {
    match LastBuild::read(bundle) {
        Ok(last) => last.map(|last| last.compare(bundle, lineage)).unwrap_or_default(),
        Err(error) => vec![CheckRule::Revision.of(FILE, error, "restore it from git")],
    }
}

impl LastBuild {
    pub(super) fn of(bundle: &Bundle) -> Self {
        let built = |member @ BundleMember { own, .. }| {
            let names = [own.slug.to_string()].into_iter().chain(own.aliases.clone()).collect();
            (own.id.clone(), BuiltCapability { revision: own.revision, digest: digest(member), names })
        };
        let capabilities = Vec::from_iter(bundle.members()).into_par_iter().map(built).collect();
        let lineage = Lineage::of(&bundle.capabilities);
        let superseded =
            bundle.capabilities.iter().flat_map(|one| &one.supersedes).filter(|id| lineage.place(id).is_none());
        Self { version: FORMAT, bundle_id: bundle.id.clone(), capabilities, superseded: superseded.cloned().collect() }
    }

    /// That of another bundle, whose folder this one was copied from, is none: it has no id in common.
    pub(super) fn read(bundle: &Bundle) -> Result<Option<Self>> {
        let Some(leaf) = bundle.tree.get(FILE) else { return Ok(None) };
        let last: Self = json::parse_stored(&leaf.bytes(limits::BUNDLE_BYTES)?, FORMAT, Code::BadBundle)?;
        let shares_an_id = bundle.capabilities.iter().any(|one| last.capabilities.contains_key(&one.id));
        Ok((last.bundle_id == bundle.id || shares_an_id).then_some(last))
    }

    pub(super) fn edits(&self) -> Result<FileEdits> {
        Ok([(RelPath::new(FILE)?, Some(File::plain(json::pretty(self))))].into())
    }

    /// The revision that `member` was built at, if it must have a higher one and has not.
    pub(super) fn outdates(&self, member: BundleMember<'_>) -> Option<u64> {
        let built = self.capabilities.get(&member.own.id)?;
        let now = member.own.revision;
        (now < built.revision || (now == built.revision && digest(member) != built.digest)).then_some(built.revision)
    }

    pub(super) fn compare(&self, bundle: &Bundle, lineage: &Lineage<'_>) -> Vec<CheckFinding> {
        let stale = Vec::from_iter(bundle.members()).into_par_iter().filter_map(|member| {
            let built = self.outdates(member)?;
            let Capability { slug, revision, .. } = member.own;
            let message = if *revision < built {
                format!("`{slug}` was built at revision {built}, and is now at {revision}")
            } else {
                format!("`{slug}` has changed since it was built at revision {built}")
            };
            let next = built.saturating_add(1);
            let hint = format!("raise `revision` to {next}; `skillhold bundle revise DIR --changed` raises all");
            Some(CheckRule::Revision.at(member.place(&["revision"]), message, hint))
        });
        let mut findings: Vec<CheckFinding> = stale.collect();
        if self.bundle_id != bundle.id {
            let message =
                format!("the bundle was built as {}, by which its installed skills follow it", self.bundle_id);
            let hint = format!("put that id back; if this is a new bundle, delete {FILE}");
            findings.push(CheckRule::Vanished.at(bundle.place(&["bundle_id"]), message, hint));
        }
        let superseded = self.superseded.iter().map(|id| (id.as_str(), &[][..]));
        for (id, names) in self.capabilities.iter().map(|(id, built)| (id.as_str(), &*built.names)).chain(superseded) {
            let own = lineage.place(id).and_then(|at| bundle.member(at));
            let ends = if own.is_some() { Vec::new() } else { lineage.resolve(id) };
            let Some(successor) = own.or_else(|| bundle.member(lineage.place(ends.first()?.id.as_str())?)) else {
                let hint = "put it back, and retire it with `skillhold bundle deprecate`, `merge` or `split`";
                let message = format!("{id} was in the last build, and is gone");
                findings.push(CheckRule::Vanished.at(bundle.place(&["capabilities"]), message, hint));
                continue;
            };
            // A successor may take a name over.
            let is_kept = |name: &&String| {
                successor.own.names().any(|own| Some(own) == lookup_form(name))
                    || lineage.named(name).is_some_and(|now| {
                        now.id == successor.own.id || lineage.resolve(id).iter().any(|end| end.id == now.id)
                    })
            };
            for name in names.iter().filter(|name| !is_kept(name)) {
                let message = format!("`{name}` led to {id} in the last build, and no longer does");
                let hint = format!("keep it in the `aliases` of `{}`", successor.own.slug);
                findings.push(CheckRule::Vanished.at(successor.place(&["slug"]), message, hint));
            }
        }
        findings
    }
}
