//! The flaws that a dependency lets in, each once however many records tell of it.

use std::collections::BTreeSet;

use skillhold_model::Result;
use skillhold_model::risk::{Ecosystem, Severity};

use crate::package::{PackageUrl, PackageVersion, VersionRange};
use crate::records::Affected;
use crate::systems::holds;
use crate::{AdvisorySummary, Graph, GraphId, Malware, MalwareExtent};

/// How surely an install gets an affected version. Gravest last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// The range admits affected versions, and later ones that are not.
    Floor,
    /// Of malware: the records do not settle it, and what they have points to a malicious release.
    Likely,
    /// Nothing that the range admits is known to be clear.
    Range,
    Pin,
}

#[derive(Debug)]
pub struct Flaw {
    pub id: GraphId,
    pub advisories: Vec<GraphId>,
    pub summary: String,
    pub severity: Option<Severity>,
    pub cwe: Option<GraphId>,
    pub fixed: Option<String>,
    pub malware: Option<Malware>,
    /// Whether KEV lists it.
    pub is_exploited: bool,
    pub exposure: Exposure,
}

/// The lowest affected version that `requirement` admits, and how surely an install gets one.
fn exposure(requirement: &VersionRange, entries: &[Affected]) -> Option<(PackageVersion, Exposure)> {
    let is_affected =
        |version: &PackageVersion| entries.iter().any(|entry| entry.holds(version) && !entry.is_doubtful(version));
    // Two stretches overlap only if one starts inside the other.
    let starts = requirement.floors().into_iter().chain(entries.iter().flat_map(Affected::starts));
    let lowest = starts.filter(|version| requirement.admits(version) && is_affected(version)).min()?;
    let mut fixes = entries.iter().flat_map(Affected::fixes).peekable();
    let is_open = entries.iter().any(Affected::is_open);
    // Where an advisory names only the last affected version, a later release may well exist.
    let may_be_clear = match fixes.peek() {
        None => !is_open,
        Some(_) => fixes.any(|fix| fix > lowest && requirement.admits(&fix) && !holds(entries, &fix)),
    };
    match requirement {
        VersionRange::Pin(_) => Some((lowest, Exposure::Pin)),
        VersionRange::Newest => is_open.then_some((lowest, Exposure::Range)),
        _ => Some((lowest, if may_be_clear { Exposure::Floor } else { Exposure::Range })),
    }
}

/// Whether `requirement` admits the version that `pin` names.
pub fn admits(ecosystem: Ecosystem, requirement: &str, pin: &str) -> bool {
    let [requirement, pin] = [requirement, pin].map(|text| VersionRange::parse(ecosystem, text));
    matches!((requirement, pin), (Some(requirement), Some(VersionRange::Pin(version))) if requirement.admits(&version))
}

impl Graph {
    pub fn has_advisories(&self, ecosystem: Ecosystem) -> bool {
        self.report.nodes.contains_key(&format!("osv_{}", ecosystem.word()))
    }

    /// The flaws of the versions of `name` that `requirement` admits, which is as pip or npm spells it.
    pub fn flaws(&self, ecosystem: Ecosystem, name: &str, requirement: &str) -> Result<Vec<Flaw>> {
        let Some(requirement) = VersionRange::parse(ecosystem, requirement) else { return Ok(Vec::new()) };
        // Each group has all the names of one flaw, and its records.
        let mut groups = Vec::<(BTreeSet<GraphId>, Vec<(AdvisorySummary, Exposure)>)>::new();
        let package = PackageUrl { ecosystem, name: ecosystem.normalised(name), version: None };
        let all = self.entries(&package)?;
        let malware = if all.is_empty() { None } else { self.malware(ecosystem, &package.name)? };
        let to_malware = malware.as_ref().and_then(|malware| malware.exposure(&requirement));
        let is_all_malware = malware.as_ref().is_some_and(|malware| malware.extent == MalwareExtent::Package);
        // These let malware in without admitting any version that is known to be both affected and still there.
        let by_name = to_malware.filter(|_| is_all_malware || matches!(requirement, VersionRange::Newest));
        for (id, entries) in all {
            let (version, by_version) = exposure(&requirement, &entries).unzip();
            if let Some(exposure) = by_version.or(by_name)
                && let Some(advisory) = self.advisory(&id)?.filter(|one| by_version.is_some() || one.is_malware())
            {
                let advised = self.advised(advisory, &entries, version.as_ref())?;
                let mut names =
                    BTreeSet::from_iter(advised.aliases.iter().chain([&advised.id, &advised.flaw]).cloned());
                let mut records = Vec::new();
                for (others, theirs) in Vec::from_iter(groups.extract_if(.., |(others, _)| !others.is_disjoint(&names)))
                {
                    names.extend(others);
                    records.extend(theirs);
                }
                records.push((advised, exposure));
                records.sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
                groups.push((names, records));
            }
        }
        let mut flaws = Vec::new();
        for (names, records) in groups {
            let Some(id) = records.iter().map(|(advised, _)| &advised.flaw).min().cloned() else { continue };
            let exploited = names.iter().find_map(|name| self.exploited(name).transpose()).transpose()?;
            let advised = || records.iter().map(|(advised, _)| advised);
            let fixes = advised().filter_map(|one| one.fixed.as_ref());
            let summaries = advised().map(|one| &one.summary).filter(|text| !text.is_empty());
            let fixed = fixes.max_by_key(|fix| PackageVersion::lenient(ecosystem, fix)).cloned();
            let malware = advised().find_map(|one| one.malicious.clone());
            let fixed = fixed.filter(|_| !(malware.is_some() && is_all_malware));
            // Where one database has recorded a fix and another has not, there is a fix.
            let least = records.iter().map(|(_, exposure)| *exposure).min().unwrap_or(Exposure::Floor);
            let exposure = to_malware.filter(|_| malware.is_some() && fixed.is_none()).unwrap_or(least);
            flaws.push(Flaw {
                advisories: advised().map(|one| one.id.clone()).collect(),
                summary: summaries.min_by_key(|text| text.len()).cloned().unwrap_or_default(),
                severity: advised().filter_map(|one| one.severity).max(),
                cwe: advised().find_map(|one| one.cwe.first().cloned()),
                is_exploited: exploited.is_some(),
                fixed,
                malware,
                exposure,
                id,
            });
        }
        Ok(flaws)
    }
}
