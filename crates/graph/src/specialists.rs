//! The three specialists and their orchestrator: which of them a question needs, and how far their answer can be
//! trusted.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::Result;
use skillhold_model::envelope::{Confidence, Degradation, Hop, Provenance};

use crate::chain::Chain;
use crate::sheet::Relation;
use crate::systems::Found;
use crate::{Catalogue, Graph, Id, Kind, Query, Subject};

/// The frameworks that a technique's coverage is counted over.
const DEFENCES: [Kind; 3] = [Kind::Defence, Kind::Mitigation, Kind::Detection];
const HOPS: [Hop; 6] = [Hop::Platform, Hop::Cve, Hop::Cwe, Hop::Capec, Hop::Attack, Hop::Defence];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    VulnLookup,
    AttackPath,
    CoverageMap,
    Mixed,
}

/// All that the specialists have found of one subject.
#[derive(Debug)]
pub(crate) struct Inquiry {
    pub found: Found,
    pub chain: Chain,
    pub provenance: Vec<Provenance>,
    pub confidence: Confidence,
}

/// Whose rules a walk goes by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Own,
    /// It never climbs from a weakness, and `reach` is the most hops that one specialist makes.
    Kgcs {
        reach: usize,
    },
}

impl Id {
    fn hop(&self) -> Hop {
        match self.kind() {
            Kind::Advisory | Kind::Cve => Hop::Cve,
            Kind::Weakness => Hop::Cwe,
            Kind::Pattern => Hop::Capec,
            Kind::Technique | Kind::Tactic => Hop::Attack,
            Kind::Mitigation | Kind::Detection | Kind::Defence => Hop::Defence,
        }
    }
}

/// Each hop from `first` to `last`, and whether it was made. One that only inherited links make does not count.
pub(crate) fn hops(found: &Found, chain: &Chain, first: Hop, last: Hop) -> Vec<(Hop, bool)> {
    let is_made = |hop| match hop {
        Hop::Platform | Hop::Cve => found.rows() > 0,
        Hop::Cwe => chain.reaches_directly(&[Kind::Weakness]),
        Hop::Capec => chain.reaches_directly(&[Kind::Pattern]),
        Hop::Attack => chain.reaches_directly(&[Kind::Technique]),
        Hop::Defence => chain.reaches_directly(&DEFENCES),
    };
    HOPS.into_iter().filter(|hop| (first..=last).contains(hop)).map(|hop| (hop, is_made(hop))).collect()
}

/// What a walk has found, from which each specialist's confidence follows.
struct Walk<'a> {
    graph: &'a Graph,
    found: &'a Found,
    chain: &'a Chain,
    /// The catalogue in which the subject was looked up.
    feed: Catalogue,
    now: Timestamp,
}

impl Walk<'_> {
    fn count(&self, kinds: &[Kind]) -> usize {
        self.chain.reached.keys().filter(|id| kinds.contains(&id.kind())).count()
    }

    fn inherits(&self, from: Kind, to: Kind) -> Option<Degradation> {
        self.chain.inherited().any(|id| (from..=to).contains(&id.kind())).then_some(Degradation::InheritedLinks)
    }

    /// The sources of what lies between two hops.
    fn cite(&self, first: Hop, last: Hop) -> Vec<Provenance> {
        let mut cited = Vec::new();
        if first <= Hop::Cve {
            for one in &self.found.vulnerabilities {
                cited.extend(one.record.as_ref().map(|(feed, _)| (*feed, &one.id, one.modified)));
                cited.extend(one.kev.as_ref().map(|_| (Catalogue::Kev, &one.id, None)));
                cited.extend(one.epss.map(|_| (Catalogue::Epss, &one.id, None)));
            }
            cited.extend(self.found.advisories.iter().map(|one| (Catalogue::Osv, &one.id, one.modified)));
        }
        let reached = self.chain.reached.keys().filter(|id| (first..=last).contains(&id.hop()));
        cited.extend(reached.map(|id| (id.kind().catalogue(), id, None)));
        self.graph.provenance(cited)
    }

    fn path(&self, rows: usize, first: Hop, last: Hop) -> Confidence {
        let confidence = Confidence::of_chain(rows, &hops(self.found, self.chain, first, last));
        // New flaws come daily, so no fresher catalogue makes up for an old feed.
        match self.graph.updated(self.feed).filter(|_| first <= Hop::Cve) {
            None => confidence.aged(&self.cite(first, last), self.now),
            date => confidence.as_of(date, self.now),
        }
    }

    fn offensive(&self, first: Hop) -> Confidence {
        let counts = [Kind::Technique, Kind::Pattern, Kind::Weakness].map(|kind| self.count(&[kind]));
        let rows = counts.into_iter().find(|rows| *rows > 0).unwrap_or(0);
        self.path(rows, first.max(Hop::Cwe), Hop::Attack).lowered(self.inherits(Kind::Weakness, Kind::Technique))
    }

    fn defensive(&self) -> Confidence {
        let lacking = DEFENCES.iter().filter(|kind| !self.chain.reaches_directly(&[**kind])).count();
        Confidence::of_coverage(self.count(&DEFENCES), lacking, DEFENCES.len())
            .aged(&self.cite(Hop::Attack, Hop::Defence), self.now)
            .lowered(self.inherits(Kind::Mitigation, Kind::Defence))
    }

    fn confidence(&self, query: &Query, first: Hop, last: Hop) -> Confidence {
        let systems = || self.path(self.found.rows(), first, Hop::Cwe);
        match query.intent {
            Some(Intent::VulnLookup) => systems(),
            Some(Intent::AttackPath) if first >= Hop::Cwe => self.offensive(first),
            Some(Intent::CoverageMap) => self.defensive(),
            None if first == Hop::Attack => self.defensive(),
            None | Some(Intent::AttackPath) => {
                let rows = self.found.rows().max(self.chain.reached.len());
                self.path(rows, first, last).lowered(self.inherits(Kind::Weakness, Kind::Defence))
            }
            // A specialist is asked only if the one before has given it something.
            Some(Intent::Mixed) => {
                let asked = [
                    (first < Hop::Cwe).then(systems),
                    (self.count(&[Kind::Weakness, Kind::Pattern]) > 0).then(|| self.offensive(first)),
                    (self.count(&[Kind::Technique]) > 0).then(|| self.defensive()),
                ];
                Confidence::combined(asked.into_iter().flatten().collect(), query.combine)
            }
        }
    }
}

impl Graph {
    pub(crate) fn inquire(&self, subject: &Subject, query: &Query, manner: Manner) -> Result<Inquiry> {
        let reach = if let Manner::Kgcs { reach } = manner { reach } else { usize::MAX };
        let first = if let Subject::Id(id) = subject { id.hop() } else { Hop::Platform };
        let last = match query.intent {
            Some(Intent::VulnLookup) => Hop::Cwe,
            Some(Intent::AttackPath) => Hop::Attack,
            _ => Hop::Defence,
        };
        let mut found = self.look_up(subject, query.limit)?;
        if reach < hops(&found, &Chain::default(), first, Hop::Cwe).len() {
            found.vulnerabilities.iter_mut().for_each(|one| one.weaknesses.clear());
        }
        let mut chain = self.start(subject, &found)?;
        if last >= Hop::Attack && reach > 1 {
            chain.add_patterns(self)?;
        }
        if last >= Hop::Attack && reach > 2 {
            chain.add_techniques(self)?;
            if query.inherit {
                chain.inherit(self, manner == Manner::Own)?;
            }
        }
        if last == Hop::Defence {
            chain.add_defences(self)?;
        }

        let walk = Walk { graph: self, found: &found, chain: &chain, feed: self.feed(subject, &found), now: query.now };
        let lacks = self.lacking(walk.feed, first, last).chain(found.is_truncated.then_some(Degradation::Truncated));
        let (provenance, confidence) = (walk.cite(first, last), walk.confidence(query, first, last).noting(lacks));
        Ok(Inquiry { found, chain, provenance, confidence })
    }

    fn start(&self, subject: &Subject, found: &Found) -> Result<Chain> {
        if let Subject::Id(id) = subject
            && id.kind() > Kind::Cve
        {
            let is_known = self.name(id)?.is_some() || !self.has(id.kind().catalogue()) && self.is_linked(id)?;
            return Ok(Chain::from(is_known.then(|| id.clone())));
        }
        let mut chain = Chain::default();
        let is_own = |id: &Id| matches!(subject, Subject::Id(asked) if asked == id);
        let recorded = found
            .vulnerabilities
            .iter()
            .filter(|one| one.record.is_some() && (is_own(&one.id) || found.advisories.is_empty()));
        let recorded = Vec::from_iter(recorded);
        // A CVE's own record speaks for it. A package's weaknesses are those of its advisories.
        recorded.iter().for_each(|one| one.weaknesses.iter().for_each(|cause| chain.link(&one.id, &cause.id, None)));
        for advisory in found.advisories.iter().filter(|_| recorded.is_empty()) {
            advisory.cwe.iter().for_each(|cwe| chain.link(&advisory.id, cwe, None));
        }
        Ok(chain)
    }

    fn is_linked(&self, id: &Id) -> Result<bool> {
        let onward = [Relation::DemonstratedBy, Relation::DefendedBy];
        onward.into_iter().try_fold(false, |is_linked, how| Ok(is_linked || !self.targets(id, how)?.is_empty()))
    }

    /// The catalogue in which `subject` is looked up.
    fn feed(&self, subject: &Subject, found: &Found) -> Catalogue {
        let recorded = found.vulnerabilities.first().and_then(|one| Some(one.record.as_ref()?.0));
        match subject {
            Subject::Package(_) => Catalogue::Osv,
            Subject::Id(id) if id.kind() == Kind::Cve => recorded.unwrap_or(match self.has(Catalogue::Nvd) {
                false if self.has(Catalogue::Cve5) => Catalogue::Cve5,
                _ => Catalogue::Nvd,
            }),
            Subject::Id(id) => id.kind().catalogue(),
            Subject::Criteria(_) | Subject::Platform(_) => Catalogue::Nvd,
        }
    }

    /// The catalogue's own date, or that of its newest record.
    pub fn updated(&self, catalogue: Catalogue) -> Option<Timestamp> {
        self.report.edition(catalogue)?.updated
    }

    /// The catalogues that the hops need, and the graph does not have.
    fn lacking(&self, feed: Catalogue, first: Hop, last: Hop) -> impl Iterator<Item = Degradation> {
        let needs = [
            (Hop::Cve, feed),
            (Hop::Cwe, Catalogue::Cwe),
            (Hop::Capec, Catalogue::Capec),
            (Hop::Attack, Catalogue::Attack),
            (Hop::Defence, Catalogue::D3fend),
        ];
        self.missing(
            needs.into_iter().filter(move |(hop, _)| (first..=last).contains(hop)).map(|(_, catalogue)| catalogue),
        )
    }

    pub fn missing(&self, needed: impl IntoIterator<Item = Catalogue>) -> impl Iterator<Item = Degradation> {
        needed
            .into_iter()
            .filter(|catalogue| !self.has(*catalogue))
            .map(|catalogue| Degradation::MissingCatalogue(catalogue.publisher().word))
    }

    /// One entry a source, dated by its newest record, or else by its edition. A catalogue that is not loaded is no
    /// source.
    pub fn provenance<'a>(
        &self,
        cited: impl IntoIterator<Item = (Catalogue, &'a Id, Option<Timestamp>)>,
    ) -> Vec<Provenance> {
        let mut sources = BTreeMap::<&str, (Option<Timestamp>, BTreeSet<&Id>)>::new();
        for (catalogue, id, modified) in cited {
            let Some(edition) = self.report.edition(catalogue) else { continue };
            let (newest, ids) = sources.entry(catalogue.publisher().source).or_default();
            *newest = modified.or(edition.updated).max(*newest);
            ids.insert(id);
        }
        let entry = |(source, (newest, ids)): (&str, (_, BTreeSet<&Id>))| {
            let mut ids = ids.into_iter().map(Id::to_string);
            Some(Provenance::new(source, ids.next()?, ids).at(newest))
        };
        sources.into_iter().filter_map(entry).collect()
    }
}
