//! The answers of the router's commands.

use skillhold_app::router::{CapabilityInfo, Evaluation, FetchedModels, FindResult, IndexReport, LoadedSkill, Match};
use skillhold_install::{Scope, ScopeKind};
use skillhold_model::SkillName;
use skillhold_model::json::word;
use skillhold_model::text::{clipped, count, one_line, some_of};
use skillhold_route::scoreboard::{EvalOutcome, Label};
use skillhold_route::{Explanation, RankingMode};

use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, hint, most, size};

const MOST_ROWS: usize = 10;
const MOST_QUOTED_CHARS: usize = 70;

pub(super) fn method(mode: RankingMode) -> &'static str {
    if mode == RankingMode::Hybrid { "by words and meaning" } else { "by words" }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub(crate) fn found(page: &mut Page, found: &FindResult, confidence: f64, verbose: bool) {
    let among = format!("{}, ranked {}", count(found.searched, "skill"), method(found.mode));
    let nearest = found.nearest.as_deref().unwrap_or_default();
    if found.matches.is_empty() {
        let rest = if nearest.is_empty() { String::new() } else { format!(" The nearest of {among}:") };
        page.line([Span::new(NOTABLE.bold(), "No skill fits."), rest.into()]);
    }
    let row = |skill: &Match| {
        let scope = Span::new(DIM, if skill.scope == ScopeKind::User { "user" } else { "" });
        [
            Span::new(BOLD, &skill.name),
            Span::new(DIM, format!("{:.2}", skill.score)),
            scope,
            one_line(&skill.description).into(),
        ]
    };
    let ranked: Vec<_> = found.matches.iter().chain(nearest).collect();
    if ranked.iter().all(|skill| skill.explanation.is_none()) {
        page.table("", &ranked.iter().copied().map(row).collect::<Vec<_>>(), !verbose);
    }
    for (skill, why) in ranked.iter().filter_map(|skill| Some((skill, skill.explanation.as_ref()?))) {
        page.table("", &[row(skill)], !verbose);
        explanation(page, why);
    }
    if let Some(top) = found.matches.first() {
        let show = if top.routed { format!(" `skillhold show {}` prints it.", top.name) } else { String::new() };
        page.line([Span::new(DIM, format!("{:.0}% sure of {}, among {among}.{show}", confidence * 100.0, top.name))]);
        if !top.companions.is_empty() {
            page.line([Span::new(DIM, format!("It goes together with {}.", some_of(&top.companions, 10)))]);
        }
        top.capability.iter().for_each(|capability| also(page, &top.name, capability));
    }
}

fn explanation(page: &mut Page, why: &Explanation) {
    let parts = why.fields.iter().map(|(field, score)| (word(field), *score));
    let parts = parts.chain([
        ("meaning".into(), why.meaning),
        ("its exact name".into(), why.name),
        ("learned".into(), why.learned),
    ]);
    let words = why.words.iter().map(|one| (one.word.clone(), one.score));
    for (label, scores) in [("score", Vec::from_iter(parts)), ("words", Vec::from_iter(words))] {
        let telling = scores.iter().filter(|(_, score)| score.abs() >= 0.005);
        let shown = some_of(telling.map(|(name, score)| format!("{name} {score:.2}")), usize::MAX);
        page.line([Span::new(DIM, format!("  {label}: ")), if shown.is_empty() { "none" } else { &shown }.into()]);
    }
}

/// Where the text came from.
pub(crate) fn whereabouts(page: &mut Page, skill: &LoadedSkill) {
    let place = |path: &Option<std::path::PathBuf>| {
        path.as_ref().map_or("no real path".into(), |path| path.display().to_string())
    };
    if skill.content.is_none() {
        page.line([format!(
            "{} is binary or very large, so a terminal is not shown it. It is at {}",
            some_of(&skill.file, 1),
            place(&skill.path)
        )]);
    } else if !skill.files.is_empty() {
        page.line([Span::new(
            DIM,
            format!("Its other files are in {}: {}", place(&skill.folder), some_of(&skill.files, MOST_ROWS)),
        )]);
    }
    skill.capability.iter().for_each(|capability| also(page, &skill.name, capability));
}

/// Where a capability stands, and what to read with it.
fn also(page: &mut Page, name: &SkillName, capability: &CapabilityInfo) {
    let CapabilityInfo { capability_id, revision, skill, also_read, .. } = capability;
    let also_read =
        if also_read.is_empty() { String::new() } else { format!(" Also read: {}.", some_of(also_read, MOST_ROWS)) };
    let holder = if skill == name { String::new() } else { format!(", a card of {skill}") };
    let revision = if *revision == 0 { String::new() } else { format!(" at revision {revision}") };
    page.line([Span::new(DIM, format!("{name} is {capability_id}{revision}{holder}.{also_read}"))]);
}

pub(crate) fn fetched(page: &mut Page, fetched: &FetchedModels, scope: &Scope) {
    for model in &fetched.models {
        let how = match model.fetched_bytes {
            0 => "was there already".into(),
            bytes => format!("is in place ({})", size(bytes as u64)),
        };
        let place = scope.show_at_home(&model.path);
        page.line([Span::new(GOOD.bold(), "Done."), format!(" The {} model {how}: {place}", model.name).into()]);
    }
    page.line([
        Span::new(ADVICE, "  next: "),
        "`skillhold index` embeds your skills; the MCP server also does, in the background".into(),
    ]);
}

pub(crate) fn indexed(page: &mut Page, index: &IndexReport) {
    let meaning = match (index.has_model, index.pending) {
        (false, _) => String::new(),
        (true, 0) => format!(" and meaning ({} embedded now)", index.embedded),
        (true, pending) => format!(", and all but {pending} by meaning"),
    };
    page.line([Span::new(GOOD, format!("{} indexed by words{meaning}.", count(index.skills, "skill")))]);
    for skill in &index.unreadable {
        page.line([Span::new(BAD, "left out: "), format!("{}: {}", skill.name, skill.cause).into()]);
    }
    if index.unsynced > 0 {
        hint(page, &format!("`skillhold sync` installs {} as locked", count(index.unsynced, "more skill")));
    }
    if !index.has_model {
        hint(page, "`skillhold model fetch` adds ranking by meaning");
    }
}

pub(crate) fn evaluation(page: &mut Page, found: &Evaluation, verbose: bool) {
    let scores = &found.scores;
    let at_most = most(verbose, MOST_ROWS);
    let requests = count(scores.real + scores.off_topic + scores.near_misses, "request");
    page.line([Span::new(
        BOLD,
        format!("{requests} among {}, ranked {}", count(found.skills, "skill"), method(found.mode)),
    )]);
    let figures = [
        ("Right first", scores.right_first.map(percent), format!("of {} with a skill were answered so", scores.real)),
        ("Right in five", scores.right_in_five.map(percent), String::new()),
        ("Kept", scores.kept.map(percent), "got any answer".into()),
        ("Refused", scores.refused.map(percent), format!("of {} with no skill", scores.off_topic)),
        ("Avoided", scores.avoided.map(percent), format!("of {} that a skill must not take", scores.near_misses)),
        ("Hit@1", scores.hit_at_1.map(percent), "of the ranking alone, with refusals ignored".into()),
        ("Hit@5", scores.hit_at_5.map(percent), String::new()),
        ("MRR", scores.mrr.map(|mrr| format!("{mrr:.3}")), String::new()),
        ("Calibration error", scores.calibration_error.map(|error| format!("{error:.3}")), String::new()),
    ];
    let rows = figures
        .into_iter()
        .filter_map(|(name, figure, of)| Some([name.into(), Span::new(BOLD, figure?), Span::new(DIM, of)]));
    page.table("  ", &rows.collect::<Vec<_>>(), false);

    let quoted = |request: &str| Span::new(DIM, clipped(&one_line(request), most(verbose, MOST_QUOTED_CHARS)));
    let steals = scores
        .steals
        .iter()
        .map(|one| [format!("{} takes {} from {}", one.thief, one.count, one.victim).into(), quoted(&one.example)]);
    let misses = found.misses.iter().map(|miss| [what_happened(miss).into(), quoted(&miss.query)]);
    for (title, rows) in [("Steals", Vec::from_iter(steals)), ("Misses", Vec::from_iter(misses))] {
        if !rows.is_empty() {
            let more = if rows.len() > at_most {
                format!(": {at_most} of {}; `-v` shows all", rows.len())
            } else {
                String::new()
            };
            page.line([Span::new(BOLD, title), Span::new(DIM, more)]);
            page.table("  ", rows.get(..at_most).unwrap_or(&rows), !verbose);
        }
    }
    found.failures.iter().for_each(|failure| page.line([Span::new(BAD.bold(), "failed: "), failure.into()]));
}

fn what_happened(miss: &EvalOutcome) -> String {
    let wanted = some_of(miss.label.names(), 2);
    let top = some_of(&miss.top, 1);
    match (&miss.label, miss.rank) {
        (Label::Nothing | Label::Not(_), _) => format!("{top} was offered, and should not be"),
        (Label::Any(_), Some(1)) => format!("{wanted} was first, and refused"),
        (Label::Any(_), Some(rank)) => format!("{wanted} was number {rank}"),
        (Label::Any(_), None) => format!("{wanted} was not found"),
    }
}
