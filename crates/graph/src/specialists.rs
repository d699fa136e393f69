//! The three specialists and their orchestrator: which of them a question needs, and how far their answer can be
//! trusted.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use skillhold_model::Result;
use skillhold_model::envelope::{ChainHop, Confidence, Degradation, Provenance};

use crate::catalogue_data::Relation;
use crate::chain::Chain;
use crate::systems::{FoundFlaws, Vulnerability};
use crate::{Catalogue, Graph, GraphId, GraphQuery, IdKind, QueryIntent, QuerySubject};

/// The frameworks that a technique's coverage is counted over.
const DEFENCES: [IdKind; 3] = [IdKind::Defence, IdKind::Mitigation, IdKind::Detection];
const HOPS: [ChainHop; 6] =
    [ChainHop::Platform, ChainHop::Cve, ChainHop::Cwe, ChainHop::Capec, ChainHop::Attack, ChainHop::Defence];

/// All that the specialists have found of one subject.
#[derive(Debug)]
pub(crate) struct Traversal {
    pub found: FoundFlaws,
    pub chain: Chain,
    pub provenance: Vec<Provenance>,
    pub confidence: Confidence,
}

/// Whose rules a walk goes by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TraversalRules {
    Own,
    /// It never climbs from a weakness, and `reach` is the most hops that one specialist makes.
    Kgcs {
        reach: usize,
    },
}

impl GraphId {
    fn hop(&self) -> ChainHop {
        match self.kind() {
            IdKind::Advisory | IdKind::Cve => ChainHop::Cve,
            IdKind::Weakness => ChainHop::Cwe,
            IdKind::Pattern => ChainHop::Capec,
            IdKind::Technique | IdKind::Tactic => ChainHop::Attack,
            IdKind::Mitigation | IdKind::Detection | IdKind::Defence => ChainHop::Defence,
        }
    }
}

/// Each hop from `first` to `last`, and whether it was made. One that only inherited links make does not count.
pub(crate) fn hops(found: &FoundFlaws, chain: &Chain, first: ChainHop, last: ChainHop) -> Vec<(ChainHop, bool)> {
    let is_made = |hop| match hop {
        ChainHop::Platform | ChainHop::Cve => found.rows() > 0,
        ChainHop::Cwe => chain.reaches_directly(&[IdKind::Weakness]),
        ChainHop::Capec => chain.reaches_directly(&[IdKind::Pattern]),
        ChainHop::Attack => chain.reaches_directly(&[IdKind::Technique]),
        ChainHop::Defence => chain.reaches_directly(&DEFENCES),
    };
    HOPS.into_iter().filter(|hop| (first..=last).contains(hop)).map(|hop| (hop, is_made(hop))).collect()
}

/// What a walk has found, from which each specialist's confidence follows.
struct Walk<'a> {
    graph: &'a Graph,
    found: &'a FoundFlaws,
    chain: &'a Chain,
    /// The catalogue in which the subject was looked up.
    feed: Catalogue,
    now: Timestamp,
}

impl Walk<'_> {
    fn count(&self, kinds: &[IdKind]) -> usize {
        self.chain.reached.keys().filter(|id| kinds.contains(&id.kind())).count()
    }

    fn inherits(&self, from: IdKind, to: IdKind) -> Option<Degradation> {
        self.chain.inherited().any(|id| (from..=to).contains(&id.kind())).then_some(Degradation::InheritedLinks)
    }

    /// The sources of what lies between two hops.
    fn cite(&self, first: ChainHop, last: ChainHop) -> Vec<Provenance> {
        let mut cited = Vec::new();
        if first <= ChainHop::Cve {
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

    fn path(&self, rows: usize, first: ChainHop, last: ChainHop) -> Confidence {
        let confidence = Confidence::of_chain(rows, &hops(self.found, self.chain, first, last));
        // New flaws come daily, so no fresher catalogue makes up for an old feed.
        match self.graph.updated(self.feed).filter(|_| first <= ChainHop::Cve) {
            None => confidence.aged(&self.cite(first, last), self.now),
            date => confidence.as_of(date, self.now),
        }
    }

    fn offensive(&self, first: ChainHop) -> Confidence {
        let counts = [IdKind::Technique, IdKind::Pattern, IdKind::Weakness].map(|kind| self.count(&[kind]));
        let rows = counts.into_iter().find(|rows| *rows > 0).unwrap_or(0);
        self.path(rows, first.max(ChainHop::Cwe), ChainHop::Attack)
            .lowered(self.inherits(IdKind::Weakness, IdKind::Technique))
    }

    fn defensive(&self) -> Confidence {
        let lacking = DEFENCES.iter().filter(|kind| !self.chain.reaches_directly(&[**kind])).count();
        Confidence::of_coverage(self.count(&DEFENCES), lacking, DEFENCES.len())
            .aged(&self.cite(ChainHop::Attack, ChainHop::Defence), self.now)
            .lowered(self.inherits(IdKind::Mitigation, IdKind::Defence))
    }

    fn confidence(&self, query: &GraphQuery, first: ChainHop, last: ChainHop) -> Confidence {
        let systems = || self.path(self.found.rows(), first, ChainHop::Cwe);
        match query.intent {
            Some(QueryIntent::VulnLookup) => systems(),
            Some(QueryIntent::AttackPath) if first >= ChainHop::Cwe => self.offensive(first),
            Some(QueryIntent::CoverageMap) => self.defensive(),
            None if first == ChainHop::Attack => self.defensive(),
            None | Some(QueryIntent::AttackPath) => {
                let rows = self.found.rows().max(self.chain.reached.len());
                self.path(rows, first, last).lowered(self.inherits(IdKind::Weakness, IdKind::Defence))
            }
            // A specialist is asked only if the one before has given it something.
            Some(QueryIntent::Mixed) => {
                let asked = [
                    (first < ChainHop::Cwe).then(systems),
                    (self.count(&[IdKind::Weakness, IdKind::Pattern]) > 0).then(|| self.offensive(first)),
                    (self.count(&[IdKind::Technique]) > 0).then(|| self.defensive()),
                ];
                Confidence::combined(asked.into_iter().flatten().collect(), query.combine)
            }
        }
    }
}

impl Graph {
    pub(crate) fn traverse(
        &self,
        subject: &QuerySubject,
        query: &GraphQuery,
        rules: TraversalRules,
    ) -> Result<Traversal> {
        let reach = if let TraversalRules::Kgcs { reach } = rules { reach } else { usize::MAX };
        let first = if let QuerySubject::Id(id) = subject { id.hop() } else { ChainHop::Platform };
        let last = match query.intent {
            Some(QueryIntent::VulnLookup) => ChainHop::Cwe,
            Some(QueryIntent::AttackPath) => ChainHop::Attack,
            _ => ChainHop::Defence,
        };
        let mut found = self.look_up(subject, query.limit)?;
        if reach < hops(&found, &Chain::default(), first, ChainHop::Cwe).len() {
            found.vulnerabilities.iter_mut().for_each(|one| one.weaknesses.clear());
        }
        let mut chain = self.start(subject, &found)?;
        if last >= ChainHop::Attack && reach > 1 {
            chain.add_patterns(self)?;
        }
        if last >= ChainHop::Attack && reach > 2 {
            chain.add_techniques(self)?;
            if query.inherit {
                chain.inherit(self, rules == TraversalRules::Own)?;
            }
        }
        if last == ChainHop::Defence {
            chain.add_defences(self)?;
        }

        let walk = Walk { graph: self, found: &found, chain: &chain, feed: self.feed(subject, &found), now: query.now };
        let lacks = self.lacking(walk.feed, first, last).chain(found.is_truncated.then_some(Degradation::Truncated));
        let provenance = walk.cite(first, last);
        let confidence = walk.confidence(query, first, last).noting(lacks);
        Ok(Traversal { found, chain, provenance, confidence })
    }

    fn start(&self, subject: &QuerySubject, found: &FoundFlaws) -> Result<Chain> {
        if let QuerySubject::Id(id) = subject
            && id.kind() > IdKind::Cve
        {
            let is_known = self.name(id)?.is_some() || !self.has(id.kind().catalogue()) && self.is_linked(id)?;
            return Ok(Chain::from(is_known.then(|| id.clone())));
        }
        let mut chain = Chain::default();
        let is_own = |id: &GraphId| matches!(subject, QuerySubject::Id(asked) if asked == id);
        let is_recorded =
            |one: &&Vulnerability| one.record.is_some() && (is_own(&one.id) || found.advisories.is_empty());
        let recorded = Vec::from_iter(found.vulnerabilities.iter().filter(is_recorded));
        // A CVE's own record speaks for it. A package's weaknesses are those of its advisories.
        recorded.iter().for_each(|one| one.weaknesses.iter().for_each(|cause| chain.link(&one.id, &cause.id, None)));
        for advisory in found.advisories.iter().filter(|_| recorded.is_empty()) {
            advisory.cwe.iter().for_each(|cwe| chain.link(&advisory.id, cwe, None));
        }
        Ok(chain)
    }

    fn is_linked(&self, id: &GraphId) -> Result<bool> {
        let onward = [Relation::DemonstratedBy, Relation::DefendedBy];
        onward.into_iter().try_fold(false, |is_linked, how| Ok(is_linked || !self.targets(id, how)?.is_empty()))
    }

    /// The catalogue in which `subject` is looked up.
    fn feed(&self, subject: &QuerySubject, found: &FoundFlaws) -> Catalogue {
        let recorded = found.vulnerabilities.first().and_then(|one| Some(one.record.as_ref()?.0));
        match subject {
            QuerySubject::Package(_) => Catalogue::Osv,
            QuerySubject::Id(id) if id.kind() == IdKind::Cve => recorded.unwrap_or(match self.has(Catalogue::Nvd) {
                false if self.has(Catalogue::Cve5) => Catalogue::Cve5,
                _ => Catalogue::Nvd,
            }),
            QuerySubject::Id(id) => id.kind().catalogue(),
            QuerySubject::Criteria(_) | QuerySubject::Platform(_) => Catalogue::Nvd,
        }
    }

    /// The catalogue's own date, or that of its newest record.
    pub fn updated(&self, catalogue: Catalogue) -> Option<Timestamp> {
        self.report.info(catalogue)?.updated
    }

    /// The catalogues that the hops need, and the graph does not have.
    fn lacking(&self, feed: Catalogue, first: ChainHop, last: ChainHop) -> impl Iterator<Item = Degradation> {
        let needs = [
            (ChainHop::Cve, feed),
            (ChainHop::Cwe, Catalogue::Cwe),
            (ChainHop::Capec, Catalogue::Capec),
            (ChainHop::Attack, Catalogue::Attack),
            (ChainHop::Defence, Catalogue::D3fend),
        ];
        let needed = needs.into_iter().filter(move |(hop, _)| (first..=last).contains(hop));
        self.missing(needed.map(|(_, catalogue)| catalogue))
    }

    pub fn missing(&self, needed: impl IntoIterator<Item = Catalogue>) -> impl Iterator<Item = Degradation> {
        let missing = needed.into_iter().filter(|catalogue| !self.has(*catalogue));
        missing.map(|catalogue| Degradation::MissingCatalogue(catalogue.publisher().word))
    }

    /// One entry a source, dated by its newest record, or else by its release. A catalogue that is not loaded is no
    /// source.
    pub fn provenance<'a>(
        &self,
        cited: impl IntoIterator<Item = (Catalogue, &'a GraphId, Option<Timestamp>)>,
    ) -> Vec<Provenance> {
        let mut sources = BTreeMap::<&str, (Option<Timestamp>, BTreeSet<&GraphId>)>::new();
        for (catalogue, id, modified) in cited {
            let Some(info) = self.report.info(catalogue) else { continue };
            let (newest, ids) = sources.entry(catalogue.publisher().source).or_default();
            *newest = modified.or(info.updated).max(*newest);
            ids.insert(id);
        }
        let entry = |(source, (newest, ids)): (&str, (_, BTreeSet<&GraphId>))| {
            let mut ids = ids.into_iter().map(GraphId::to_string);
            Some(Provenance::new(source, ids.next()?, ids).at(newest))
        };
        sources.into_iter().filter_map(entry).collect()
    }
}
