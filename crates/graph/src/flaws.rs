//! The flaws that a dependency lets in, each once however many records tell of it.

use std::collections::BTreeMap;

use skillhold_model::Result;
use skillhold_model::risk::{Ecosystem, Severity};

use crate::package::{Package, Requirement, Version};
use crate::records::Affected;
use crate::systems::holds;
use crate::{Advised, Graph, Id};

/// How surely an install gets an affected version. Gravest last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// The range admits affected versions, and later ones that are not.
    Floor,
    /// Nothing that the range admits is known to be clear.
    Range,
    Pin,
}

#[derive(Debug)]
pub struct Flaw {
    pub id: Id,
    pub advisories: Vec<Id>,
    pub summary: String,
    pub severity: Option<Severity>,
    pub cwe: Option<Id>,
    pub fixed: Option<String>,
    pub is_malware: bool,
    /// Whether KEV lists it.
    pub is_exploited: bool,
    pub exposure: Exposure,
}

/// The lowest affected version that `requirement` admits, and how surely an install gets one.
fn exposure(requirement: &Requirement, entries: &[Affected]) -> Option<(Version, Exposure)> {
    let is_affected =
        |version: &Version| entries.iter().any(|entry| entry.holds(version) && !entry.is_doubtful(version));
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
        Requirement::Pin(_) => Some((lowest, Exposure::Pin)),
        Requirement::Newest => is_open.then_some((lowest, Exposure::Range)),
        _ => Some((lowest, if may_be_clear { Exposure::Floor } else { Exposure::Range })),
    }
}

impl Graph {
    /// The flaws of the versions of `name` that `requirement` admits, which is as pip or npm spells it.
    pub fn flaws(&self, ecosystem: Ecosystem, name: &str, requirement: &str) -> Result<Vec<Flaw>> {
        let Some(requirement) = Requirement::parse(ecosystem, requirement) else { return Ok(Vec::new()) };
        let mut records = BTreeMap::<Id, Vec<(Advised, Exposure)>>::new();
        for (id, entries) in self.entries(&Package { ecosystem, name: ecosystem.normalised(name), version: None })? {
            if let Some((version, exposure)) = exposure(&requirement, &entries)
                && let Some(advisory) = self.advisory(&id)?
            {
                let advised = self.advised(advisory, &entries, Some(&version))?;
                // An advisory may be about several CVEs, each with a record of its own in another database.
                let known = advised
                    .aliases
                    .iter()
                    .find(|alias| records.contains_key(alias))
                    .filter(|_| !records.contains_key(&advised.flaw));
                let flaw = known.unwrap_or(&advised.flaw).clone();
                records.entry(flaw).or_default().push((advised, exposure));
            }
        }
        let mut flaws = Vec::new();
        for (id, records) in records {
            let advised = || records.iter().map(|(advised, _)| advised);
            let fixes = advised().filter_map(|one| one.fixed.as_ref());
            flaws.push(Flaw {
                advisories: advised().map(|one| one.id.clone()).collect(),
                summary: advised()
                    .map(|one| &one.summary)
                    .filter(|text| !text.is_empty())
                    .min_by_key(|text| text.len())
                    .cloned()
                    .unwrap_or_default(),
                severity: advised().filter_map(|one| one.severity).max(),
                cwe: advised().find_map(|one| one.cwe.first().cloned()),
                fixed: fixes.max_by_key(|fix| Version::lenient(ecosystem, fix)).cloned(),
                is_malware: advised().any(|one| one.malware),
                is_exploited: self.exploited(&id)?.is_some(),
                // Where one database has recorded a fix and another has not, there is a fix.
                exposure: records.iter().map(|(_, exposure)| *exposure).min().unwrap_or(Exposure::Floor),
                id,
            });
        }
        Ok(flaws)
    }
}
