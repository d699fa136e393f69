//! Use, pressures and the loop's steps, for people.

use skillhold_app::context::REVISION;
use skillhold_app::learner::{CommitReport, FeedbackReport, Overview, PressureReport, SimulationReport, SkillUse};
use skillhold_app::usage::{Forgotten, KeptRequest};
use skillhold_evolve::{Hypothesis, HypothesisId, HypothesisStatus, PressureClass, StepReport};
use skillhold_model::text::{clipped, count, one_line, some_of};
use skillhold_route::scoreboard::Scoreboard;

use super::experiments::{decision, headline, spaced};
use super::plan::more;
use super::router::percent;
use super::{BOLD, DIM, GOOD, NOTABLE, Page, Span, hint, local_time, most};

const MOST_SKILLS: usize = 15;
const MOST_OF_A_CLASS: usize = 5;

/// `policy` is the user's file.
fn how_to_keep_text(page: &mut Page, policy: &str) {
    hint(page, &format!("to keep the text of requests, and so to learn from them, put this in {policy}:"));
    for line in ["[[rule]]", "capability = \"telemetry.usage.record\"", "decision = \"allow\""] {
        page.line([format!("    {line}")]);
    }
}

pub(crate) fn requests(page: &mut Page, requests: &[KeptRequest]) {
    if requests.is_empty() {
        page.line(["No request has been kept here. `skillhold evolve status` tells more."]);
    }
    let row = |kept: &KeptRequest| {
        let top = kept.top.as_ref().map_or_else(|| Span::new(NOTABLE, "no match"), |top| Span::new(BOLD, top));
        [Span::new(DIM, local_time(kept.at)), top, one_line(&kept.request).into()]
    };
    page.table("", &Vec::from_iter(requests.iter().map(row)), true);
}

pub(crate) fn forgotten(page: &mut Page, &Forgotten { forgotten, imported, intents, ref history }: &Forgotten) {
    let imports = if imported.is_some() { ", and what was imported from transcripts" } else { "" };
    page.line([format!("Forgot {}{imports}.", count(forgotten, "event"))]);
    if let Some(history) = history.as_ref().filter(|history| history.forgotten_hypotheses > 0) {
        let [changes, requests] = [(history.forgotten_hypotheses, "change"), (history.forgotten_intents, "request")]
            .map(|(amount, noun)| count(amount, noun));
        page.line([format!("Deleted the history of {changes}, proposed or promoted, and {requests} in it.")]);
    }
    if let Some(kept) = history.as_ref().map(|history| history.kept_examples).filter(|kept| *kept > 0) {
        page.line([format!("Kept {}, which `skillhold teach --forget NAME` removes.", count(kept, "taught example"))]);
    }
    let (holder, remedy) = match history.is_some() {
        true => (REVISION, "take them out, or delete the file"),
        false => ("what was approved", "`--all` forgets all that is not committed or taught"),
    };
    if intents > 0 {
        hint(page, &format!("{holder} still has {}; {remedy}", count(intents, "request")));
    }
}

pub(crate) fn reported(page: &mut Page, FeedbackReport { feedback, skills, request, offered }: &FeedbackReport) {
    let said = some_of(skills.iter().map(|(skill, outcome)| format!("{} for {skill}", spaced(outcome))), 5);
    let about = match (request, offered.as_deref()) {
        (Some(request), _) => format!(", on “{}”", clipped(&one_line(request), 60)),
        (None, Some([first, ..])) => format!(", on the search that put {first} first"),
        (None, Some([])) => ", on a search that found nothing".into(),
        (None, None) => ", on no search".into(),
    };
    page.line([format!("Recorded {}{about}: {}.", feedback.id, if said.is_empty() { "no skill fits" } else { &said })]);
    if let Some(stranger) = skills.keys().find(|skill| offered.as_ref().is_some_and(|all| !all.contains(skill))) {
        hint(page, &format!("that search did not offer {stranger}; to report on another, give `--request TEXT`"));
    }
}

pub(crate) fn overview(page: &mut Page, overview: &Overview, policy: &str, verbose: bool) {
    let shown = most(verbose, MOST_SKILLS);
    usage(page, overview, shown);
    in_force(page, overview, shown);
    let is_listed = |one: &&Hypothesis| verbose || one.status.is_open() || one.status == HypothesisStatus::Promoted;
    for one in overview.hypotheses.iter().filter(is_listed) {
        headline(page, one, overview.experiments.iter().rfind(|experiment| experiment.hypothesis == one.id));
    }
    overview.decisions.iter().filter(|_| verbose).for_each(|one| decision(page, one));
    let passed = overview.hypotheses.iter().filter(|one| one.status.has_passed());
    awaiting(page, &Vec::from_iter(passed.map(|one| one.id.clone())));
    if !overview.requirements.is_empty() {
        let ids = some_of(overview.requirements.iter().rev().map(|one| &one.id), 5);
        hint(page, &format!("`skillhold evolve export ID` prints a requirement: {ids}"));
    }
    match overview {
        Overview { records: false, .. } => hint(page, "nothing is recorded, since the policy has `keep_days = 0`"),
        Overview { keeps_text: false, .. } => how_to_keep_text(page, policy),
        Overview { pressures: 1.., .. } => {
            hint(page, "`skillhold evolve pressures` shows the evidence, and `evolve step` acts on it")
        }
        _ => {}
    }
}

fn usage(
    page: &mut Page,
    Overview { window, events, searches, unanswered, skills, dead, .. }: &Overview,
    shown: usize,
) {
    let among = match (events, searches) {
        (0, _) => String::new(),
        (_, 0) => ", with no search".into(),
        (_, 1) => ", with 1 search".into(),
        _ => format!(", with {searches} searches"),
    };
    let since = Span::new(BOLD, format!("Since {}: ", window.start.strftime("%F")));
    page.line([since, format!("{}{among}.", count(*events, "event")).into()]);
    if *unanswered > 0 {
        page.line([format!("No skill fitted in {unanswered} of the searches.")]);
    }
    let row = |SkillUse { name, counts, success_rate }: &SkillUse| {
        let numbers =
            [counts.offered_first, counts.loads, counts.runs, counts.successes, counts.failures, counts.wrong];
        let rate = success_rate.map_or("-".into(), |share| format!("{:.0}%", share * 100.0));
        let figures = numbers.iter().map(usize::to_string).chain([rate]).map(Span::from);
        Vec::from_iter([Span::new(BOLD, name)].into_iter().chain(figures))
    };
    if !skills.is_empty() {
        let head = ["Skill", "First", "Loads", "Runs", "Worked", "Failed", "Wrong", "Success"];
        let head = Vec::from_iter(head.map(|word| Span::new(DIM, word)));
        page.table("  ", &Vec::from_iter([head].into_iter().chain(skills.iter().take(shown).map(row))), true);
        more(page, skills.len().saturating_sub(shown));
    }
    if !dead.is_empty() && *events > 0 {
        let said = format!("Not used, {}: {}", count(dead.len(), "skill"), some_of(dead, shown));
        page.hanging("", Span::new(NOTABLE, said));
    }
}

fn in_force(page: &mut Page, overview: &Overview, shown: usize) {
    let Overview { revision, entries, .. } = overview;
    let shared = match &overview.committed {
        Some(committed) if committed == revision => ", as the project has it".to_owned(),
        Some(committed) => format!("; the project has {committed}"),
        None => String::new(),
    };
    page.line([
        Span::new(BOLD, "In force: "),
        format!("{revision}, with {}{shared}.", count(*entries, "change")).into(),
    ]);
    if let Some(displaced) = &overview.displaced {
        let said = format!("{REVISION} has taken the place of {displaced}, which was promoted here and has more.");
        page.hanging("", Span::new(NOTABLE, said));
    }
    if let Some(first) = overview.orphans.first() {
        let said = format!("Named there, and not installed: {}", some_of(&overview.orphans, shown));
        page.hanging("", Span::new(NOTABLE, said));
        hint(page, &format!("`skillhold evolve propose -s {first} --reset` takes out what is said of one"));
    }
}

pub(crate) fn pressures(page: &mut Page, pressures: &[PressureReport], verbose: bool) {
    if pressures.is_empty() {
        page.line(["No pattern was found in usage. One needs three distinct requests that show it."]);
    }
    for class in pressures.chunk_by(|a, b| a.pressure.class == b.pressure.class) {
        let Some(kind) = class.first().map(|first| first.pressure.class) else { continue };
        page.line([Span::new(if kind == PressureClass::NaturalUsage { GOOD } else { NOTABLE }.bold(), spaced(&kind))]);
        let shown = most(verbose, MOST_OF_A_CLASS);
        class.iter().take(shown).for_each(|one| pressure(page, one, verbose));
        more(page, class.len().saturating_sub(shown));
    }
}

pub(super) fn pressure(page: &mut Page, PressureReport { pressure, examples }: &PressureReport, verbose: bool) {
    page.line([Span::new(BOLD, format!("  {} ", pressure.id)), Span::from(&pressure.summary)]);
    let shown = most(verbose, usize::from(pressure.class != PressureClass::NaturalUsage));
    examples
        .iter()
        .take(shown)
        .for_each(|request| page.line([Span::new(DIM, format!("    “{}”", clipped(&one_line(request), 110)))]));
    if verbose {
        page.line([Span::new(DIM, format!("    {}", pressure.evidence.join(" ")))]);
    }
}

pub(crate) fn stepped(page: &mut Page, stepped: &StepReport) {
    page.line([format!(
        "Read {}, and found {}.",
        count(stepped.events, "event"),
        count(stepped.pressures, "usage pattern")
    )]);
    for one in &stepped.hypotheses {
        headline(page, one, stepped.experiments.iter().find(|experiment| experiment.hypothesis == one.id));
    }
    stepped.decisions.iter().for_each(|one| decision(page, one));
    if stepped.hypotheses.is_empty() {
        page.line(["There is nothing new to propose."]);
    }
    if stepped.events > 0 && stepped.requests == 0 {
        hint(page, "no request has both its text and an outcome, so none can teach; `evolve status` tells more");
    }
    awaiting(page, &stepped.awaiting);
}

fn awaiting(page: &mut Page, passed: &[HypothesisId]) {
    if let Some(first) = passed.first() {
        let ids = some_of(passed, 5);
        let next = format!("`skillhold evolve show {first}`, and then `evolve decide {first} promote` or `reject`");
        hint(page, &format!("awaiting a person: {ids}. {next}"));
    }
}

pub(crate) fn committed(page: &mut Page, committed: &CommitReport, verbose: bool) {
    match committed.written.operation {
        Some(_) => super::authoring::written(page, &committed.written, &[], verbose),
        None if committed.written.mutations.is_empty() && committed.entries.is_empty() => {
            page.line(["There is nothing to commit: no promotion is in force."])
        }
        None if committed.written.mutations.is_empty() => {
            page.line([format!("The project has {} already.", committed.revision)])
        }
        None if committed.error.is_none() => {
            hint(page, &format!("`--approve {}` writes this", committed.digest_sha256))
        }
        None => {}
    }
}

pub(crate) fn simulation(page: &mut Page, simulation: &SimulationReport) {
    let SimulationReport { requests, noisy, before, after, .. } = simulation;
    page.line([Span::new(NOTABLE.bold(), "This is a simulation. "), "Nothing was recorded or promoted here.".into()]);
    let requests = count(*requests, "request");
    let noisy = count(*noisy, "random outcome");
    page.line([format!("A scripted agent made {requests}, ranked {}, with {noisy}.", spaced(&simulation.mode))]);
    simulation.steps.iter().for_each(|step| stepped(page, &StepReport { awaiting: Vec::new(), ..step.clone() }));
    let exact = |share: Option<f64>| share.map_or("-".into(), percent);
    let row = |label: &str, [before, after]: [&Scoreboard; 2], of: fn(&Scoreboard) -> Option<f64>| {
        of(before).map(|_| [label.to_owned(), exact(of(before)), exact(of(after))].map(Span::from))
    };
    let all = [&before.all, &after.all];
    let rows = [
        Some(["On the test requests", "Before", "After"].map(|word| Span::new(DIM, word))),
        row("Hit@1", all, |scores| scores.hit_at_1),
        row("Hit@1 of skills with no traffic", [&before.without_traffic, &after.without_traffic], |scores| {
            scores.hit_at_1
        }),
        row("Real requests kept", all, |scores| scores.kept),
        row("Off-topic requests refused", all, |scores| scores.refused),
    ];
    page.table("", &Vec::from_iter(rows.into_iter().flatten()), false);
}
