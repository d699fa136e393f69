//! Proves that each quotation stands in the chunks that its capability cites, and finds the
//! capabilities that a new version of a source has left behind.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::capability::{CapabilityId, Evidence};
use skillhold_model::did_you_mean;
use skillhold_model::text::{count, some_of};

use super::card::Quotation;
use super::concordance::{Passage, Text};
use super::{Bundle, Member};
use crate::finding::Place;
use crate::markdown::slice;
use crate::source;
use crate::words::{folded, is_ideograph};
use crate::{Finding, Rule, Severity};

const COPY_IT: &str = "copy it word for word from `skillhold bundle chunks`, with `…` for a gap, \
                       and any credit on a line of its own after a dash";

/// What must stand in the source, in order. `…` and `[words]` mark what the quoter left out or put in.
fn pieces(quotation: &str) -> Vec<String> {
    let text = quotation.replace(". . .", "…").replace("...", "…");
    let outside = text
        .split('[')
        .enumerate()
        .map(|(at, part)| part.split_once(']').filter(|_| at > 0).map_or(part, |(_, rest)| rest));
    outside.flat_map(|part| part.split(['…', '⋯'])).map(folded).filter(|piece| piece != " ").collect()
}

/// The first words of a quotation that none of `passages` has after those before them.
fn departure(passages: &[Passage<'_>], pieces: &[String]) -> String {
    let stands = |pieces: &[String]| passages.iter().any(|passage| passage.has(pieces));
    let sound = (1..=pieces.len())
        .filter_map(|amount| pieces.get(..amount))
        .take_while(|start| stands(start))
        .last()
        .unwrap_or_default();
    let piece = pieces.get(sound.len()).map_or("", String::as_str);
    let gaps = Vec::from_iter(piece.match_indices(' ').map(|(at, _)| at));
    let matching = gaps.partition_point(|gap| stands(&[sound, &[slice(piece, &(0..gap + 1)).to_owned()]].concat()));
    let rest = slice(piece, &(gaps.get(matching.saturating_sub(1)).copied().unwrap_or(0)..piece.len()));
    let spaced = rest
        .split_whitespace()
        .take(6)
        .map(|word| if word.starts_with(is_ideograph) { word.to_owned() } else { format!("{word} ") });
    String::from_iter(spaced).trim_end().to_owned()
}

struct Library {
    /// The versions of each source, newest first.
    sources: BTreeMap<String, Vec<Text>>,
}

/// Also returns the capabilities to revisit.
pub(super) fn check(bundle: &Bundle) -> (Vec<Finding>, BTreeSet<CapabilityId>) {
    let (mut findings, mut library) = (Vec::new(), Library { sources: BTreeMap::new() });
    for id in source::ids(&bundle.tree) {
        match source::versions(&bundle.tree, id) {
            Ok(versions) => {
                _ = library.sources.insert(id.to_owned(), versions.into_iter().rev().map(Text::of).collect())
            }
            Err(error) => findings.push(Rule::Citation.of(
                &error.file.clone().unwrap_or_default(),
                error,
                "restore it from git, or delete it and ingest the text again",
            )),
        }
    }
    findings.extend(library.uningested(bundle));
    let mut revisit = BTreeSet::new();
    for (id, own) in bundle.each_active(|member| (member.own.id.clone(), library.check(member))) {
        revisit.extend(own.iter().any(|finding| finding.rule == Rule::Revisit).then_some(id));
        findings.extend(own);
    }
    (findings, revisit)
}

impl Library {
    /// Each source once, however many cite it.
    fn uningested(&self, bundle: &Bundle) -> Vec<Finding> {
        let mut lacking = BTreeMap::new();
        for member in bundle.members().filter(|member| member.own.is_active()) {
            let cited = member.own.source_evidence.iter().enumerate();
            for (at, Evidence { source_id, .. }) in cited.filter(|(_, one)| !self.sources.contains_key(&one.source_id))
            {
                lacking.entry(source_id).or_insert((member.item("source_evidence", at), 0)).1 += 1;
            }
        }
        let finding = |(id, (place, times)): (&String, _)| {
            let near = did_you_mean(id, self.sources.keys().map(String::as_str));
            let hint = near.unwrap_or_else(|| format!("run `skillhold bundle ingest DIR FILE --id {id}`"));
            Rule::Uningested.at(
                place,
                format!("the source `{id}` was never ingested, so {} cannot be checked", count(times, "citation")),
                hint,
            )
        };
        lacking.into_iter().map(finding).collect()
    }

    fn check(&self, member @ Member { own, .. }: Member<'_>) -> Vec<Finding> {
        if self.sources.is_empty() {
            return Vec::new();
        }
        let quotations = member.card.map(|card| card.quotations()).unwrap_or_default();
        let quotations = Vec::from_iter(quotations.into_iter().map(|one| (pieces(&one.text), one)));
        let (mut findings, mut passages, mut is_all_known) = (Vec::new(), Vec::new(), true);
        for (at, evidence) in own.source_evidence.iter().enumerate() {
            let (place, source) = (member.item("source_evidence", at), &evidence.source_id);
            let Some((versions, newest)) = self.sources.get(source).and_then(|all| Some((all, all.first()?))) else {
                is_all_known = false;
                continue;
            };
            let cited = match cited_version(versions, evidence, &quotations) {
                Ok(cited) => cited,
                Err((message, hint)) => {
                    findings.push(Rule::Citation.at(place, message, self.whereabouts(&quotations).unwrap_or(hint)));
                    continue;
                }
            };
            let is_whole = evidence.chunk_ids.is_empty();
            passages.extend(if is_whole { vec![cited.whole()] } else { cited.passages(&evidence.chunk_ids) });
            let gone = some_of(evidence.chunk_ids.iter().filter(|id| !newest.has_chunk(id)), 4);
            let is_lost = |(pieces, _): &(Vec<String>, _)| cited.whole().has(pieces) && !newest.whole().has(pieces);
            if !gone.is_empty() || (is_whole && cited.id != newest.id && quotations.iter().any(is_lost)) {
                let message = format!(
                    "`{}` rests on {}, which {} of `{source}` has changed or dropped",
                    own.slug,
                    if is_whole { "a passage" } else { &gone },
                    newest.id
                );
                let hint = self
                    .whereabouts(&quotations)
                    .unwrap_or("its quotation is gone too; revise or deprecate the capability".into());
                findings.push(Rule::Revisit.at(place, message, format!("read the new text: {hint}")));
            }
        }
        if own.source_evidence.is_empty() && !quotations.is_empty() {
            let hint = self.whereabouts(&quotations).unwrap_or("add `source_evidence`".into());
            findings.push(
                Rule::Citation
                    .at(
                        member.place(&[]),
                        format!("`{}` cites nothing, so its quotation is not checked", own.slug),
                        hint,
                    )
                    .only(Severity::Warning),
            );
        }
        // Where a citation is wrong in itself, the quotation need not be.
        let is_judged = !passages.is_empty() && !findings.iter().any(Finding::is_error);
        let heading = member.card.and_then(|card| Some(card.lines.at(card.section("R")?.0.span.start)));
        if let Some(line) = heading.filter(|_| is_judged && quotations.iter().all(|(pieces, _)| pieces.is_empty())) {
            findings.push(Rule::Citation.at(Place(&own.card, line), "section R quotes nothing", COPY_IT));
        }
        for one @ (pieces, Quotation { line, .. }) in
            quotations.iter().filter(|(pieces, _)| is_judged && !pieces.is_empty())
        {
            if !passages.iter().any(|passage| passage.has(pieces)) {
                let message = format!(
                    "the quotation is not in what `{}` cites, from `{}` on",
                    own.slug,
                    departure(&passages, pieces)
                );
                let hint = self.whereabouts(std::slice::from_ref(one)).unwrap_or(COPY_IT.into());
                // It may be from the source that is not here.
                findings.push(Rule::Citation.at(Place(&own.card, *line), message, hint).only(if is_all_known {
                    Severity::Error
                } else {
                    Severity::Warning
                }));
            }
        }
        findings
    }

    /// Advice on what to cite, if the first of `quotations` stands in the newest version of some source.
    fn whereabouts(&self, quotations: &[(Vec<String>, Quotation)]) -> Option<String> {
        let (pieces, _) = quotations.first()?;
        self.sources.iter().find_map(|(source, versions)| {
            let newest = versions.first()?;
            Some(format!("the quotation stands in {} of `{source}` {}; cite that", newest.locate(pieces)?, newest.id))
        })
    }
}

/// The version that `evidence` names, or else the newest that has what it cites. A fault comes with its cure.
fn cited_version<'a>(
    versions: &'a [Text],
    evidence: &Evidence,
    quotations: &[(Vec<String>, Quotation)],
) -> Result<&'a Text, (String, String)> {
    let Evidence { source_id, version_id, chunk_ids, .. } = evidence;
    let meant = Vec::from_iter(versions.iter().filter(|text| version_id.as_ref().is_none_or(|id| *id == text.id)));
    let Some(first) = meant.first() else {
        let hint = format!("write one of {}", some_of(versions.iter().map(|text| &text.id), 5));
        return Err((format!("the source `{source_id}` has no version `{}`", some_of(version_id, 1)), hint));
    };
    if chunk_ids.is_empty() {
        let quotes = |text: &&&Text| meant.len() == 1 || quotations.iter().all(|(pieces, _)| text.whole().has(pieces));
        return Ok(meant.iter().find(quotes).unwrap_or(first));
    }
    meant.iter().copied().find(|text| chunk_ids.iter().all(|id| text.has_chunk(id))).ok_or_else(|| {
        let lacking = some_of(chunk_ids.iter().filter(|id| !first.has_chunk(id)), 4);
        (format!("{} of `{source_id}` has no chunk {lacking}", first.id), "`skillhold bundle chunks` lists them".into())
    })
}
