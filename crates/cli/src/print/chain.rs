//! An answer of the risk graph: what to do first, and the chain as a tree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use skillhold_graph::{
    AdvisorySummary, ChainLink, GraphAnswer, GraphId, IdKind, Inheritance, RiskAction, Vulnerability,
};
use skillhold_model::envelope::{ChainHop, Degradation, Envelope};
use skillhold_model::text::{clipped, some_of};

use super::audit::severity;
use super::plan::more;
use super::{ADVICE, BAD, BOLD, DIM, NOTABLE, Page, Span, most};

const MOST_ACTIONS: usize = 3;
const MOST_FLAWS: usize = 8;
const MOST_BRANCHES: usize = 4;

/// CWE gives many long names a short one, in brackets and quotes.
pub(super) fn short(name: &str) -> &str {
    name.rsplit_once("('").and_then(|(_, rest)| rest.strip_suffix("')")).unwrap_or(name)
}

pub(crate) fn answer(page: &mut Page, answer: &GraphAnswer, envelope: &Envelope<GraphAnswer>, verbose: bool) {
    let own = GraphId::new(&answer.id).filter(|id| id.kind() > IdKind::Cve);
    if envelope.trouble().is_some() {
        let is_known = own.is_some_and(|id| answer.names.contains_key(&id));
        return page
            .wrapped("", Span::from(if is_known { "No catalogue has a defence for it." } else { &answer.summary }));
    }
    let name = own.as_ref().and_then(|id| answer.names.get(id));
    page.line([Span::new(BOLD, &answer.id), name.map(|name| format!(" {name}")).unwrap_or_default().into()]);
    answer.summary.lines().for_each(|summary| page.wrapped("  ", summary.into()));
    flaws(page, answer, verbose);

    actions(page, &answer.actions, verbose);
    trees(page, answer, own.as_ref(), verbose);
    page.line([""]);
    let stop = envelope.degradation().iter().find_map(stop).unwrap_or_default();
    page.wrapped("", Span::new(BOLD, format!("Confidence {:.2}.{stop}", envelope.confidence())));
    let notices = answer.notices.iter().filter(|notice| verbose || !notice.contains("MITRE"));
    notices.for_each(|notice| page.wrapped("", Span::new(DIM, notice)));
}

/// The first few, and the first by each catalogue.
fn actions(page: &mut Page, all: &[RiskAction], verbose: bool) {
    let is_shown = |(at, action): &(usize, &RiskAction)| {
        verbose || *at < MOST_ACTIONS || all.iter().position(|other| other.by == action.by) == Some(*at)
    };
    for (number, (_, action)) in (1..).zip(all.iter().enumerate().filter(is_shown)) {
        if number == 1 {
            page.line([""]);
            page.line([Span::new(ADVICE.bold(), "What to do first")]);
        }
        let by = action.id.iter().map(|id| format!(" ({id}{})", if action.inherited { ", inherited" } else { "" }));
        let text = format!("{}{}", clipped(&action.text, most(verbose, 280)), String::from_iter(by));
        page.hanging(&format!("  {number}. "), text.into());
    }
}

/// From `own`, where that was asked about, and else from each weakness.
fn trees(page: &mut Page, answer: &GraphAnswer, own: Option<&GraphId>, verbose: bool) {
    let mut tree = ChainTree { answer, verbose, branches: BTreeMap::new(), drawn: BTreeSet::new() };
    answer.links.iter().for_each(|link| tree.branches.entry(&link.from).or_default().push(link));
    let weaknesses = answer.chain.cwe.iter().filter(|id| !answer.inherited.contains(id));
    let mut roots = own.map_or_else(|| Vec::from_iter(weaknesses), |own| vec![own]);
    roots.sort_by_key(|id| {
        answer.actions.iter().position(|action| action.id.as_ref() == Some(id)).unwrap_or(usize::MAX)
    });
    let shown = most(verbose, MOST_FLAWS);
    if !roots.is_empty() {
        page.line([""]);
    }
    roots.iter().take(shown).for_each(|root| tree.draw(page, root, None, ["", ""]));
    more(page, roots.len().saturating_sub(shown));
}

fn stop(lack: &Degradation) -> Option<&'static str> {
    match lack {
        Degradation::MissingHop(ChainHop::Cwe) => Some(" No record names its weakness, so the chain stops there."),
        Degradation::MissingHop(ChainHop::Capec) => {
            Some(" The chain stops at CWE: no attack pattern is linked to it directly.")
        }
        Degradation::MissingHop(ChainHop::Attack) => {
            Some(" The chain stops at CAPEC, as most do: no technique is linked to it directly.")
        }
        Degradation::MissingHop(ChainHop::Defence) => Some(" No catalogue has a defence for these techniques."),
        _ => None,
    }
}

/// One entry a flaw, however many records tell of it.
fn flaws(page: &mut Page, answer: &GraphAnswer, verbose: bool) {
    let mut all: Vec<(&GraphId, Option<&Vulnerability>, &[AdvisorySummary])> = Vec::new();
    for records in answer.advisories.chunk_by(|a, b| a.flaw == b.flaw) {
        let Some(AdvisorySummary { flaw, .. }) = records.first() else { continue };
        all.push((flaw, answer.vulnerabilities.iter().find(|one| one.id == *flaw), records));
    }
    let others =
        answer.vulnerabilities.iter().filter(|one| !answer.advisories.iter().any(|record| record.flaw == one.id));
    all.extend(others.map(|one| (&one.id, Some(one), &[][..])));
    let shown = most(verbose, MOST_FLAWS);
    for (id, cve, records) in all.iter().take(shown) {
        let rated = records.iter().map(|record| record.severity).chain(cve.map(|cve| cve.severity)).flatten().next();
        let facts = facts(id, *cve, records);
        let exploited = if cve.is_some_and(|cve| cve.kev.is_some()) { " exploited" } else { "" };
        let rated = rated.map_or("unrated".into(), severity);
        let facts = Span::new(DIM, format!("  {}", some_of(facts, 8)));
        page.line([Span::new(BOLD, format!("  {id} ")), rated, Span::new(BAD.bold(), exploited), facts]);
        let summaries = records.iter().map(|record| &record.summary).chain(cve.map(|cve| &cve.summary));
        if let Some(summary) = summaries.filter(|text| !text.is_empty()).min_by_key(|text| text.len()) {
            page.wrapped("    ", clipped(summary, if all.len() == 1 || verbose { usize::MAX } else { 160 }).into());
        }
    }
    more(page, all.len().saturating_sub(shown));
}

fn facts(flaw: &GraphId, cve: Option<&Vulnerability>, records: &[AdvisorySummary]) -> Vec<String> {
    let own = [
        cve.and_then(|cve| cve.scores.last()).map(|score| format!("CVSS {} {:.1}", score.version, score.base)),
        cve.and_then(|cve| cve.epss).map(|epss| format!("EPSS {:.1}%", epss.probability * 100.0)),
        records.iter().find_map(|record| record.fixed.as_ref()).map(|version| format!("fixed in {version}")),
        cve.filter(|cve| cve.conditional).map(|_| "only together with another platform".into()),
        records.first().filter(|record| record.doubtful).map(|_| "not known to reach this version".into()),
    ];
    let other_ids = records.iter().filter(|record| record.id != *flaw).map(|record| record.id.to_string());
    own.into_iter().flatten().chain(other_ids).collect()
}

struct ChainTree<'a> {
    answer: &'a GraphAnswer,
    verbose: bool,
    branches: BTreeMap<&'a GraphId, Vec<&'a ChainLink>>,
    /// What hangs from a node is drawn once.
    drawn: BTreeSet<GraphId>,
}

impl ChainTree<'_> {
    fn named(&self, id: &GraphId) -> String {
        self.answer.names.get(id).map_or_else(|| id.to_string(), |name| format!("{id} {}", short(name)))
    }

    /// `leads` start the node's own line, and the lines under it.
    fn draw(&mut self, page: &mut Page, id: &GraphId, how: Option<Inheritance>, [lead, indent]: [&str; 2]) {
        let mut links = self.branches.get(id).cloned().unwrap_or_default();
        let is_new = self.drawn.insert(id.clone());
        let how = how.map(|how| match how {
            Inheritance::ParentCwe | Inheritance::ParentCapec | Inheritance::ParentTechnique => {
                " (inherited: a parent)"
            }
            Inheritance::RevokedBy => " (inherited: replaces a revoked technique)",
        });
        let again = if is_new || links.is_empty() { "" } else { " (see above)" };
        page.line([
            Span::new(DIM, lead),
            self.named(id).into(),
            Span::new(NOTABLE, how.unwrap_or_default()),
            Span::new(DIM, again),
        ]);
        if !is_new {
            return;
        }
        // What leads furthest comes first.
        links.sort_by_key(|link| Reverse((link.inherited.is_some(), self.branches.contains_key(&link.to))));
        let mut onward = Vec::<&ChainLink>::new();
        let mut rows = Vec::new();
        for kind in [
            IdKind::Weakness,
            IdKind::Pattern,
            IdKind::Technique,
            IdKind::Mitigation,
            IdKind::Defence,
            IdKind::Detection,
        ] {
            let own = Vec::from_iter(links.iter().copied().filter(|link| link.to.kind() == kind));
            if kind <= IdKind::Technique || self.verbose || lead.is_empty() {
                let shown = if self.verbose || kind > IdKind::Technique { usize::MAX } else { MOST_BRANCHES };
                onward.extend(own.iter().take(shown));
                rows.extend((own.len() > shown).then(|| format!("and {} more", own.len() - shown)));
            } else if !own.is_empty() {
                rows.push(some_of(own.iter().map(|link| self.named(&link.to)), 2));
            }
        }
        let twigs = |at: usize| {
            if at + 1 == onward.len() + rows.len() { ["└─ ", "   "] } else { ["├─ ", "│  "] }
                .map(|twig| format!("{indent}{twig}"))
        };
        for (at, link) in onward.iter().enumerate() {
            let [lead, indent] = twigs(at);
            self.draw(page, &link.to, link.inherited, [&lead, &indent]);
        }
        for (at, row) in (onward.len()..).zip(&rows) {
            let [lead, _] = twigs(at);
            page.line([Span::new(DIM, format!("{lead}{row}"))]);
        }
    }
}
