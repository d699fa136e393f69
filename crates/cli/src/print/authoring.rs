//! The answers of the commands for authors.

use std::path::Path;

use skillhold_app::authoring::{
    BuildReport, BundleEvidence, CapabilityEvidence, CheckReport, Chunks, Ingestion, LifecycleReport, PackReport,
    SignedSkill,
};
use skillhold_app::context::Written;
use skillhold_author::signature;
use skillhold_model::capability::{Capability, CapabilityDestination};
use skillhold_model::json::word;
use skillhold_model::text::{clipped, count, one_line, some_of};

use super::{BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, findings, most, next_steps, warning};

const MOST_ROWS: usize = 12;
const MOST_QUOTED_CHARS: usize = 60;

fn rows<const N: usize>(page: &mut Page, rows: impl Iterator<Item = [Span; N]>, verbose: bool) {
    let mut rows = Vec::from_iter(rows);
    let left_out = rows.split_off(rows.len().min(most(verbose, MOST_ROWS))).len();
    page.table("  ", &rows, false);
    super::plan::more(page, left_out);
}

/// The files, what became of them, and what to do next.
pub(crate) fn written(page: &mut Page, written: &Written, next: &[String], verbose: bool) {
    rows(page, written.mutations.iter().map(|mutation| [Span::new(DIM, mutation)]), verbose);
    match written.operation {
        Some(_) => page.line([Span::new(GOOD.bold(), "Done."), " `skillhold undo` takes it back.".into()]),
        None if written.mutations.is_empty() => return page.line(["Nothing to write."]),
        None => return page.line(["Nothing was changed."]),
    }
    next_steps(page, next);
}

pub(crate) fn started(page: &mut Page, started: &CheckReport, dir: &Path, verbose: bool) {
    let dir = dir.display();
    let found = findings::counts(&started.findings);
    let check = (!found.is_empty()).then(|| format!("`skillhold bundle check {dir}` finds {found} to fix"));
    let ingest = format!(
        "`skillhold bundle ingest {dir} FILE` takes a source in; `skillhold bundle guide` tells the way from there"
    );
    written(page, &started.written, &Vec::from_iter(check.into_iter().chain([ingest])), verbose);
}

pub(crate) fn ingested(page: &mut Page, ingestion: &Ingestion, dir: &Path, verbose: bool) {
    for source in &ingestion.sources {
        let change = match (source.is_new, source.added == source.chunks && source.removed == 0) {
            (false, _) => ", as before".into(),
            (true, true) => String::new(),
            (true, false) => format!(", of which {} new; {} gone", source.added, source.removed),
        };
        page.line([
            Span::new(BOLD, format!("{} {}", source.source_id, source.version_id)),
            format!(": {}{change}", count(source.chunks, "chunk")).into(),
        ]);
    }
    for source in ingestion.sources.iter().filter(|source| source.added == source.chunks && source.removed > 0) {
        let fix = "if it is another text, undo this and give it its own `--id`";
        warning(page, &format!("{} shares no chunk with its version before; {fix}", source.source_id));
    }
    findings::list(page, &ingestion.findings, verbose);
    let next = match ingestion.revisit.is_empty() {
        true => format!("`skillhold bundle chunks {}` lists the chunks", dir.display()),
        false => format!("revisit {}", some_of(&ingestion.revisit, usize::MAX)),
    };
    written(page, &ingestion.written, &[next], verbose);
}

pub(crate) fn chunks(page: &mut Page, Chunks { chunks }: &Chunks, in_full: bool) {
    for source in chunks.chunk_by(|a, b| (&a.source_id, &a.version_id) == (&b.source_id, &b.version_id)) {
        let Some(first) = source.first() else { continue };
        page.line([Span::new(BOLD, format!("source_id: {}, version_id: {}", first.source_id, first.version_id))]);
        let row = |one: &skillhold_app::authoring::CitedChunk| {
            let cited =
                if one.cited_by.is_empty() { String::new() } else { format!("cited by {}", some_of(&one.cited_by, 3)) };
            let start = if in_full { String::new() } else { clipped(&one_line(&one.chunk.text), MOST_QUOTED_CHARS) };
            [
                Span::new(BOLD, &one.chunk.id),
                Span::from(&one.chunk.location),
                Span::new(GOOD, cited),
                Span::new(DIM, start),
            ]
        };
        if !in_full {
            page.table("  ", &Vec::from_iter(source.iter().map(row)), true);
            continue;
        }
        for one in source {
            page.line([""]);
            page.table("", &[row(one)], false);
            one.chunk.text.lines().for_each(|line| page.line([line]));
        }
    }
}

pub(crate) fn stepped(page: &mut Page, stepped: &LifecycleReport, verbose: bool) {
    let row = |one: &Capability| {
        let state = match one.became() {
            [] if one.is_promoted() => "promoted".into(),
            [] => one.status.to_string(),
            ids => format!("{} into {}", one.status, some_of(ids, 4)),
        };
        [Span::new(BOLD, &one.slug), Span::new(DIM, &one.id), format!("revision {}", one.revision).into(), state.into()]
    };
    rows(page, stepped.outcome.capabilities.iter().map(row), verbose);
    written(page, &stepped.written, &stepped.outcome.next_steps, verbose);
}

pub(crate) fn built(page: &mut Page, built: &BuildReport, verbose: bool) {
    findings::list(page, &built.findings, verbose);
    let (Some(shape), Some(recommended), Some(reason)) = (built.shape, built.recommended_shape, &built.reason) else {
        return page.line([Span::new(
            BAD.bold(),
            format!("Nothing was built: the bundle has {}.", findings::counts(&built.findings)),
        )]);
    };
    page.line([Span::new(BOLD, format!("Build {} in the {} shape", count(built.skills.len(), "skill"), word(shape)))]);
    page.line([format!("  `auto` recommends {}: {reason}", word(recommended))]);
    built.warnings.iter().for_each(|message| warning(page, message));
    written(page, &built.written, &[], verbose);
}

pub(crate) fn evidence(page: &mut Page, evidence: &BundleEvidence, verbose: bool) {
    let head = ["capability", "importance", "in-degree", "tests reach it", "near misses taken", "confused with"];
    let share = |part, whole| if whole == 0 { "-".into() } else { format!("{part} of {whole}") };
    let row = |fact: &CapabilityEvidence| {
        let rivals = fact.confused_with.iter().map(|one| format!("{} (lost {}, won {})", one.slug, one.lost, one.won));
        let promoted = if fact.destination == CapabilityDestination::Promoted { ", promoted" } else { "" };
        [
            Span::new(BOLD, &fact.slug),
            format!("{}{promoted}", fact.importance).into(),
            fact.in_degree.to_string().into(),
            Span::new(if fact.reached == fact.tests { GOOD } else { NOTABLE }, share(fact.reached, fact.tests)),
            Span::new(if fact.taken == 0 { GOOD } else { NOTABLE }, share(fact.taken, fact.near_misses)),
            some_of(rivals, most(verbose, 2)).into(),
        ]
    };
    page.titled(head, evidence.capabilities.iter().map(row));
    page.line([Span::new(
        DIM,
        format!("Ranked {}, among the bundle's cards alone.", super::router::method(evidence.mode)),
    )]);
    for CapabilityEvidence { slug, doubts, rationale, confused_with, .. } in &evidence.capabilities {
        doubts.iter().for_each(|doubt| warning(page, &format!("{slug}: {doubt}")));
        if verbose {
            page.line([Span::new(BOLD, slug), format!(": {rationale}").into()]);
            confused_with.iter().for_each(|one| {
                page.line([Span::new(DIM, format!("  with {}: {}", one.slug, one_line(&one.example)))])
            });
        }
    }
    if evidence.capabilities.iter().any(|fact| fact.tests == 0) {
        super::hint(page, "a capability's trigger tests are in the bundle's tests/SLUG.json");
    }
}

pub(crate) fn signatures(page: &mut Page, all: &[SignedSkill], verbose: bool) {
    let row = |skill: &SignedSkill| {
        let state = match (&skill.signer, &skill.fault) {
            (Some(signer), _) => Span::new(GOOD, format!("signed by {}", signer.fingerprint)),
            (None, Some(fault)) => Span::new(BAD, fault),
            (None, None) => Span::new(NOTABLE, "not signed"),
        };
        [Span::new(BOLD, &skill.name), Span::new(DIM, skill.digest), state]
    };
    rows(page, all.iter().map(row), verbose || SignedSkill::trouble(all).is_some());
    for skill in all.iter().filter(|skill| !skill.left_out.is_empty()) {
        warning(page, &format!("{}: left out {}", skill.name, some_of(&skill.left_out, most(verbose, 8))));
    }
}

pub(crate) fn signed(page: &mut Page, all: &[SignedSkill], files: &Written, verbose: bool) {
    signatures(page, all, verbose);
    let namespace = signature::NAMESPACE;
    let file = signature::FILE;
    let check = format!(
        "anyone can check one with `echo DIGEST | ssh-keygen -Y verify -f ALLOWED_SIGNERS -I NAME \
         -n {namespace} -s {file}`"
    );
    let trust = all
        .iter()
        .find_map(|skill| skill.signer.as_ref())
        .map(|signer| format!("a policy requires it with `[[signer]]` and `keys = [\"{}\"]`", signer.fingerprint));
    written(page, files, &Vec::from_iter(trust.into_iter().chain([check])), verbose);
}

pub(crate) fn packed(page: &mut Page, packed: &PackReport, verbose: bool) {
    let signed = packed.skills.iter().filter(|skill| skill.signer.is_some()).count();
    page.line([
        Span::new(BOLD, format!("Pack {}", count(packed.skills.len(), "skill"))),
        format!(", {signed} signed, into {}", packed.path.display()).into(),
    ]);
    page.line([Span::new(DIM, format!("  sha256 {}", packed.sha256))]);
    packed.warnings.iter().for_each(|message| warning(page, message));
    written(page, &packed.written, &[], verbose);
}
