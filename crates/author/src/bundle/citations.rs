//! Proves that each quotation stands in the chunks that its capability cites, and finds the
//! capabilities that a new version of a source has left behind.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::capability::{Capability, CapabilityId, SourceEvidence};
use skillhold_model::did_you_mean;
use skillhold_model::text::{count, some_of};

use super::card::{CardFile, Quotation};
use super::concordance::{Passage, Text};
use super::{Bundle, BundleMember};
use crate::finding::FileLine;
use crate::markdown::slice;
use crate::source;
use crate::words::{folded, is_ideograph};
use crate::{CheckFinding, CheckRule, CheckSeverity};

const COPY_IT: &str = "copy it word for word from `skillhold bundle chunks`, with `…` for a gap, \
                       and any credit on a line of its own after a dash";

/// A quotation as it is looked for.
struct Quote {
    line: usize,
    /// What must stand in the source, in order. `…` and `[words]` mark what the quoter left out or put in.
    pieces: Vec<String>,
}

impl From<Quotation> for Quote {
    fn from(Quotation { line, text }: Quotation) -> Self {
        let text = text.replace(". . .", "…").replace("...", "…");
        let mut parts = text.split('[');
        let before = parts.next();
        let outside = before.into_iter().chain(parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)));
        let pieces = outside.flat_map(|part| part.split(['…', '⋯'])).map(folded).filter(|piece| piece != " ");
        Self { line, pieces: pieces.collect() }
    }
}

/// The first words of a quotation that none of `passages` has after those before them.
fn departure(passages: &[Passage<'_>], pieces: &[String]) -> String {
    let stands = |pieces: &[String]| passages.iter().any(|passage| passage.has(pieces));
    let starts = (1..=pieces.len()).filter_map(|amount| pieces.get(..amount));
    let sound = starts.take_while(|start| stands(start)).last().unwrap_or_default();
    let piece = pieces.get(sound.len()).map_or("", String::as_str);
    let gaps = Vec::from_iter(piece.match_indices(' ').map(|(at, _)| at));
    let matching = gaps.partition_point(|gap| stands(&[sound, &[slice(piece, &(0..gap + 1)).to_owned()]].concat()));
    let rest = slice(piece, &(gaps.get(matching.saturating_sub(1)).copied().unwrap_or(0)..piece.len()));
    let spaced = |word: &str| if word.starts_with(is_ideograph) { word.to_owned() } else { format!("{word} ") };
    String::from_iter(rest.split_whitespace().take(6).map(spaced)).trim_end().to_owned()
}

struct Library {
    /// The versions of each source, newest first.
    sources: BTreeMap<String, Vec<Text>>,
}

/// Also returns the capabilities to revisit.
pub(super) fn check(bundle: &Bundle) -> (Vec<CheckFinding>, BTreeSet<CapabilityId>) {
    let mut findings = Vec::new();
    let mut library = Library { sources: BTreeMap::new() };
    for id in source::ids(&bundle.tree) {
        match source::versions(&bundle.tree, id) {
            Ok(versions) => {
                library.sources.insert(id.to_owned(), versions.into_iter().rev().map(Text::of).collect());
            }
            Err(error) => {
                let hint = "restore it from git, or delete it and ingest the text again";
                findings.push(CheckRule::Citation.of(&error.file.clone().unwrap_or_default(), error, hint));
            }
        }
    }
    findings.extend(library.uningested(bundle));
    let mut revisit = BTreeSet::new();
    for (id, own) in bundle.each_active(|member| (member.own.id.clone(), library.check(member))) {
        revisit.extend(own.iter().any(|finding| finding.rule == CheckRule::Revisit).then_some(id));
        findings.extend(own);
    }
    (findings, revisit)
}

impl Library {
    /// Each source once, however many cite it.
    fn uningested(&self, bundle: &Bundle) -> Vec<CheckFinding> {
        let mut lacking = BTreeMap::new();
        for member in bundle.members().filter(|member| member.own.is_active()) {
            let cited = member.own.source_evidence.iter().enumerate();
            for (at, SourceEvidence { source_id, .. }) in
                cited.filter(|(_, one)| !self.sources.contains_key(&one.source_id))
            {
                lacking.entry(source_id).or_insert((member.item("source_evidence", at), 0)).1 += 1;
            }
        }
        let finding = |(id, (place, times)): (&String, _)| {
            let near = did_you_mean(id, self.sources.keys().map(String::as_str));
            let hint = near.unwrap_or_else(|| format!("run `skillhold bundle ingest DIR FILE --id {id}`"));
            let message =
                format!("the source `{id}` was never ingested, so {} cannot be checked", count(times, "citation"));
            CheckRule::Uningested.at(place, message, hint)
        };
        lacking.into_iter().map(finding).collect()
    }

    fn check(&self, member @ BundleMember { own, .. }: BundleMember<'_>) -> Vec<CheckFinding> {
        if self.sources.is_empty() {
            return Vec::new();
        }
        let quotes = Vec::from_iter(member.card.into_iter().flat_map(CardFile::quotations).map(Quote::from));
        let mut findings = Vec::new();
        let mut passages = Vec::new();
        for (at, evidence) in own.source_evidence.iter().enumerate() {
            let Some(versions @ [newest, ..]) = self.sources.get(&evidence.source_id).map(Vec::as_slice) else {
                continue;
            };
            let place = member.item("source_evidence", at);
            match cited_version(versions, evidence, &quotes) {
                Ok(cited) => {
                    let ids = &evidence.chunk_ids;
                    passages.extend(if ids.is_empty() { vec![cited.whole()] } else { cited.passages(ids) });
                    let lost = lost(evidence, cited, newest, &quotes);
                    let lost = lost.map(|lost| format!("{lost}, which {} of `{}`", newest.id, evidence.source_id));
                    findings.extend(lost.map(|lost| self.revisit(place, own, &lost, &quotes)));
                }
                Err((message, hint)) => {
                    findings.push(CheckRule::Citation.at(place, message, self.citation_hint(&quotes).unwrap_or(hint)));
                }
            }
        }
        if own.source_evidence.is_empty() && !quotes.is_empty() {
            let message = format!("`{}` cites nothing, so its quotation is not checked", own.slug);
            let hint = self.citation_hint(&quotes).unwrap_or("add `source_evidence`".into());
            findings.push(CheckRule::Citation.at(member.place(&[]), message, hint).warning());
        }
        // Where a citation is wrong in itself, the quotation need not be.
        if !passages.is_empty() && !findings.iter().any(CheckFinding::is_error) {
            findings.extend(self.misquotations(member, &quotes, &passages));
        }
        findings
    }

    /// The finding that `own` rests on what is `lost` in the `newest` version of a source.
    fn revisit(&self, place: FileLine<'_>, own: &Capability, lost: &str, quotes: &[Quote]) -> CheckFinding {
        let message = format!("`{}` rests on {lost} has changed or dropped", own.slug);
        let gone = "its quotation is gone too; revise or deprecate the capability";
        let hint = self.citation_hint(quotes).unwrap_or(gone.into());
        CheckRule::Revisit.at(place, message, format!("read the new text: {hint}"))
    }

    /// A finding for each of a card's `quotes` that stands in none of the `passages` that it cites.
    fn misquotations(&self, member: BundleMember<'_>, quotes: &[Quote], passages: &[Passage<'_>]) -> Vec<CheckFinding> {
        let BundleMember { own, card, .. } = member;
        let worded = Vec::from_iter(quotes.iter().filter(|quote| !quote.pieces.is_empty()));
        if worded.is_empty() {
            let heading = card.and_then(|card| Some(card.lines.at(card.section("R")?.0.span.start)));
            let finding = |line| CheckRule::Citation.at(FileLine(&own.card, line), "section R quotes nothing", COPY_IT);
            return Vec::from_iter(heading.map(finding));
        }
        // It may be from a source that is not here.
        let has_every_source = own.source_evidence.iter().all(|one| self.sources.contains_key(&one.source_id));
        let severity = if has_every_source { CheckSeverity::Error } else { CheckSeverity::Warning };
        let finding = |quote: &Quote| {
            let from = departure(passages, &quote.pieces);
            let message = format!("the quotation is not in what `{}` cites, from `{from}` on", own.slug);
            let hint = self.citation_hint(std::slice::from_ref(quote)).unwrap_or(COPY_IT.into());
            CheckRule::Citation.at(FileLine(&own.card, quote.line), message, hint).only(severity)
        };
        let is_missing = |quote: &&Quote| !passages.iter().any(|passage| passage.has(&quote.pieces));
        worded.into_iter().filter(is_missing).map(finding).collect()
    }

    /// Advice on what to cite, if the first of `quotes` stands in the newest version of some source.
    fn citation_hint(&self, quotes: &[Quote]) -> Option<String> {
        let pieces = &quotes.first()?.pieces;
        self.sources.iter().find_map(|(source, versions)| {
            let newest = versions.first()?;
            Some(format!("the quotation stands in {} of `{source}` {}; cite that", newest.locate(pieces)?, newest.id))
        })
    }
}

/// What `evidence` has in the `cited` version of its source, and no longer in the `newest`, in words.
fn lost(evidence: &SourceEvidence, cited: &Text, newest: &Text, quotes: &[Quote]) -> Option<String> {
    if evidence.chunk_ids.is_empty() {
        let is_lost = |quote: &Quote| cited.whole().has(&quote.pieces) && !newest.whole().has(&quote.pieces);
        return (cited.id != newest.id && quotes.iter().any(is_lost)).then(|| "a passage".to_owned());
    }
    Some(some_of(evidence.chunk_ids.iter().filter(|id| !newest.has_chunk(id)), 4)).filter(|gone| !gone.is_empty())
}

/// The version that `evidence` names, or else the newest that has what it cites. An error comes with its fix.
fn cited_version<'a>(
    versions: &'a [Text],
    evidence: &SourceEvidence,
    quotes: &[Quote],
) -> Result<&'a Text, (String, String)> {
    let SourceEvidence { source_id, version_id, chunk_ids, .. } = evidence;
    let meant = Vec::from_iter(versions.iter().filter(|text| version_id.as_ref().is_none_or(|id| *id == text.id)));
    let Some(first) = meant.first() else {
        let hint = format!("write one of {}", some_of(versions.iter().map(|text| &text.id), 5));
        return Err((format!("the source `{source_id}` has no version `{}`", some_of(version_id, 1)), hint));
    };
    if chunk_ids.is_empty() {
        let has_all = |text: &&&Text| meant.len() == 1 || quotes.iter().all(|quote| text.whole().has(&quote.pieces));
        return Ok(meant.iter().find(has_all).unwrap_or(first));
    }
    meant.iter().copied().find(|text| chunk_ids.iter().all(|id| text.has_chunk(id))).ok_or_else(|| {
        let lacking = some_of(chunk_ids.iter().filter(|id| !first.has_chunk(id)), 4);
        (format!("{} of `{source_id}` has no chunk {lacking}", first.id), "`skillhold bundle chunks` lists them".into())
    })
}
