//! The three specialists and their orchestrator: which of them a question needs, and how far their answer can be trusted.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::Result;
use skillhold_model::envelope::{Confidence, Degradation, Hop, Provenance};

use crate::chain::Chain;
use crate::systems::Found;
use crate::{Action, Catalogue, Graph, Id, Kind, Layers, Query, Subject};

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

/// Where one weakness leads, for an audit.
#[derive(Debug, Serialize)]
pub struct Trace {
    pub name: Option<String>,
    pub chain: Layers,
    /// The first thing to do by each catalogue.
    pub actions: Vec<Action>,
    #[serde(skip)]
    pub hops: Vec<(Hop, bool)>,
}

impl Subject {
    fn hop(&self) -> Hop {
        match self {
            Self::Id(id) if id.kind() <= Kind::Cve => Hop::Cve,
            Self::Id(id) if id.kind() == Kind::Weakness => Hop::Cwe,
            Self::Id(id) if id.kind() == Kind::Pattern => Hop::Capec,
            Self::Id(_) => Hop::Attack,
            _ => Hop::Platform,
        }
    }
}

/// Each hop from `first` to `last`, and whether it was made. One that only inherited links make does not count.
fn hops(found: &Found, chain: &Chain, first: Hop, last: Hop) -> Vec<(Hop, bool)> {
    let is_made = |hop| match hop {
        Hop::Platform | Hop::Cve => found.rows() > 0,
        Hop::Cwe => chain.reaches_directly(&[Kind::Weakness]),
        Hop::Capec => chain.reaches_directly(&[Kind::Pattern]),
        Hop::Attack => chain.reaches_directly(&[Kind::Technique]),
        Hop::Defence => chain.reaches_directly(&DEFENCES),
    };
    HOPS.into_iter().filter(|hop| (first..=last).contains(hop)).map(|hop| (hop, is_made(hop))).collect()
}

impl Found {
    fn rows(&self) -> usize {
        self.vulnerabilities.len().max(self.advisories.len())
    }
}

impl Graph {
    /// `reach` is the most hops that one specialist makes. KGCS never climbs from a weakness, so `is_kgcs` does not.
    pub(crate) fn inquire(&self, subject: &Subject, query: &Query, reach: usize, is_kgcs: bool) -> Result<Inquiry> {
        let first = subject.hop();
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
            query.inherit.then(|| chain.inherit(self, !is_kgcs)).transpose()?;
        }
        if last == Hop::Defence {
            chain.add_defences(self)?;
        }

        let cited = |from, to| self.cite(&found, &chain, from, to);
        let count = |kinds: &[Kind]| chain.reached.keys().filter(|id| kinds.contains(&id.kind())).count();
        let inherits = |from, to| {
            chain.inherited().any(|id| (from..=to).contains(&id.kind())).then_some(Degradation::InheritedLinks)
        };
        let path = |rows, from, to| {
            let confidence = Confidence::of_chain(rows, &hops(&found, &chain, from, to));
            // New flaws come daily, so no fresher catalogue makes up for an old feed.
            match self.updated(self.feed(subject, &found)).filter(|_| from <= Hop::Cve) {
                None => confidence.aged(&cited(from, to), query.now),
                date => confidence.as_of(date, query.now),
            }
        };
        let systems = || path(found.rows(), first, Hop::Cwe);
        let offensive = || {
            let rows = [Kind::Technique, Kind::Pattern, Kind::Weakness]
                .map(|kind| count(&[kind]))
                .into_iter()
                .find(|rows| *rows > 0);
            path(rows.unwrap_or(0), first.max(Hop::Cwe), Hop::Attack).lowered(inherits(Kind::Weakness, Kind::Technique))
        };
        let defensive = || {
            let lacking = DEFENCES.iter().filter(|kind| !chain.reaches_directly(&[**kind])).count();
            let confidence = Confidence::of_coverage(count(&DEFENCES), lacking, DEFENCES.len());
            confidence
                .aged(&cited(Hop::Attack, Hop::Defence), query.now)
                .lowered(inherits(Kind::Mitigation, Kind::Defence))
        };
        let whole = || {
            path(found.rows().max(chain.reached.len()), first, last).lowered(inherits(Kind::Weakness, Kind::Defence))
        };
        let confidence = match query.intent {
            Some(Intent::VulnLookup) => systems(),
            Some(Intent::AttackPath) if first >= Hop::Cwe => offensive(),
            Some(Intent::CoverageMap) => defensive(),
            None if first == Hop::Attack => defensive(),
            None | Some(Intent::AttackPath) => whole(),
            // A specialist is asked only if the one before has given it something.
            Some(Intent::Mixed) => {
                let asked = [
                    (first < Hop::Cwe).then(systems),
                    (count(&[Kind::Weakness, Kind::Pattern]) > 0).then(offensive),
                    (count(&[Kind::Technique]) > 0).then(defensive),
                ];
                Confidence::combined(asked.into_iter().flatten().collect(), query.combine)
            }
        };
        let truncated = found.is_truncated.then_some(Degradation::Truncated);
        let confidence = confidence.noting(self.lacking(self.feed(subject, &found), first, last).chain(truncated));
        Ok(Inquiry { provenance: cited(first, last), confidence, found, chain })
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
        let onward = [crate::sheet::Relation::DemonstratedBy, crate::sheet::Relation::DefendedBy];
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

    /// The sources of what lies between two hops.
    fn cite(&self, found: &Found, chain: &Chain, first: Hop, last: Hop) -> Vec<Provenance> {
        let mut cited = Vec::new();
        for one in found.vulnerabilities.iter().filter(|_| first <= Hop::Cve) {
            let sources = [
                one.record.as_ref().map(|(feed, _)| *feed),
                one.kev.as_ref().and(Some(Catalogue::Kev)),
                one.epss.and(Some(Catalogue::Epss)),
            ];
            let is_feed = |source| matches!(source, Catalogue::Nvd | Catalogue::Cve5);
            cited.extend(
                sources.into_iter().flatten().map(|source| (source, &one.id, one.modified.filter(|_| is_feed(source)))),
            );
        }
        cited.extend(
            found.advisories.iter().filter(|_| first <= Hop::Cve).map(|one| (Catalogue::Osv, &one.id, one.modified)),
        );
        let hop = |id: &Id| if DEFENCES.contains(&id.kind()) { Hop::Defence } else { Subject::Id(id.clone()).hop() };
        cited.extend(
            chain
                .reached
                .keys()
                .filter(|id| (first..=last).contains(&hop(id)))
                .map(|id| (id.kind().catalogue(), id, None)),
        );
        self.provenance(cited)
    }

    /// One entry a source, dated by its newest record, or else by its edition. A catalogue that is not loaded is no source.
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

    pub fn trace(&self, weakness: &Id) -> Result<Trace> {
        let mut chain = Chain::from([weakness.clone()]);
        chain.add_patterns(self).and_then(|()| chain.add_techniques(self)).and_then(|()| chain.add_defences(self))?;
        let hops = hops(&Found::default(), &chain, Hop::Cwe, Hop::Defence);
        Ok(Trace { name: self.name(weakness)?, actions: self.defences(&chain, 1)?, chain: chain.layers(), hops })
    }
}

impl Trace {
    /// All that can be said of a weakness with no graph.
    pub fn bare(weakness: &Id) -> Self {
        let chain = Chain::from([weakness.clone()]);
        Self {
            name: None,
            chain: chain.layers(),
            actions: Vec::new(),
            hops: hops(&Found::default(), &chain, Hop::Cwe, Hop::Defence),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = (Catalogue, &Id, Option<Timestamp>)> {
        let Layers { cwe, capec, attack, d3fend, mitigations, detections } = &self.chain;
        [cwe, capec, attack, d3fend, mitigations, detections]
            .into_iter()
            .flatten()
            .map(|id| (id.kind().catalogue(), id, None))
    }
}
