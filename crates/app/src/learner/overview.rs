//! `evolve status`, `pressures` and `show`. They change nothing.

use std::collections::BTreeSet;

use serde::Serialize;
use skillhold_evolve::{
    Experiment, Hypothesis, HypothesisDecision, HypothesisReport, Pressure, Requirement, RevisionDiff, RevisionEntry,
    RevisionId, Ruling, UseCounts, Window,
};
use skillhold_model::{Result, SkillName, err};

use super::catalog::RouterCatalog;
use super::deciding::admit_for_team;
use super::proposing::open_cycle;
use crate::context::Context;
use crate::router::Router;

#[derive(Debug, Serialize)]
pub struct Overview {
    /// The one in force, and how many entries it has.
    pub revision: RevisionId,
    pub entries: usize,
    /// The one that the project shares.
    pub committed: Option<RevisionId>,
    /// The one that was promoted here, if the project's has taken its place.
    pub displaced: Option<RevisionId>,
    /// The skills that the one in force names, and that are not installed.
    pub orphans: Vec<SkillName>,
    pub window: Window,
    pub records: bool,
    pub keeps_text: bool,
    pub events: usize,
    pub searches: usize,
    /// The searches for which no skill fitted.
    pub unanswered: usize,
    /// Most used first.
    pub skills: Vec<SkillUse>,
    /// The skills that nobody has been seen to use in the window.
    pub dead: Vec<SkillName>,
    pub pressures: usize,
    pub hypotheses: Vec<Hypothesis>,
    pub experiments: Vec<Experiment>,
    pub decisions: Vec<HypothesisDecision>,
    pub requirements: Vec<Requirement>,
}

#[derive(Debug, Serialize)]
pub struct SkillUse {
    pub name: SkillName,
    #[serde(flatten)]
    pub counts: UseCounts,
    /// Of its reports, if it has any.
    pub success_rate: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct PressureReport {
    #[serde(flatten)]
    pub pressure: Pressure,
    /// The requests of its evidence, where they are kept.
    pub examples: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum ShownRecord {
    Hypothesis(Box<HypothesisReport>),
    Revision { id: RevisionId, digest: String, parent: Option<RevisionId>, entries: usize, diff: RevisionDiff },
    Pressure { pressure: Box<PressureReport> },
}

pub fn overview(cx: &Context<'_>) -> Result<Overview> {
    let router = &mut Router::new(cx)?;
    let mut cycle = open_cycle(router)?;
    cycle.peek()?;
    let observed = cycle.observe(&mut RouterCatalog::of(router))?;
    let mut uses = observed.episodes.uses();
    // A bundle is alive while one of its cards is.
    let used = uses.iter().filter(|(_, counts)| counts.last_used.is_some());
    let alive = BTreeSet::from_iter(used.filter_map(|(name, _)| Some(router.card_of(name)?.1.entry.name)));
    let dead = router.ranker.names("", usize::MAX)?.into_iter().filter(|name| !alive.contains(name)).collect();
    uses.retain(|_, counts| counts.last_used.is_some() || counts.offered_first > 0);
    let used = |(name, counts): (&SkillName, UseCounts)| {
        let reports = counts.successes + counts.failures + counts.wrong;
        SkillUse {
            name: name.clone(),
            success_rate: (reports > 0).then(|| counts.successes as f64 / reports as f64),
            counts,
        }
    };
    let mut skills = Vec::from_iter(uses.into_iter().map(used));
    skills.sort_by_key(|skill| std::cmp::Reverse((skill.counts.loads + skill.counts.runs, skill.counts.successes)));
    let named = BTreeSet::from_iter(cycle.current.entries.0.iter().flat_map(RevisionEntry::skills));
    let orphans = named.into_iter().filter(|name| router.card_of(name).is_none()).cloned().collect();
    let promoted = cycle.history.serving.promoted.as_ref().and_then(|id| cycle.revision(id).ok());
    let displaced = promoted.filter(|own| !own.entries.0.is_subset(&cycle.current.entries.0)).map(|own| own.id);
    let history = cycle.history.clone();
    Ok(Overview {
        revision: cycle.current.id.clone(),
        entries: cycle.current.entries.0.len(),
        committed: cycle.committed.clone(),
        displaced,
        orphans,
        window: observed.window,
        records: router.usage.records(router.policy()),
        keeps_text: router.usage.keeps_text(router.policy()),
        events: observed.episodes.events,
        searches: observed.episodes.searches(),
        unanswered: observed.episodes.unanswered(),
        skills,
        dead,
        pressures: observed.pressures.len(),
        hypotheses: history.hypotheses,
        experiments: history.experiments,
        decisions: history.decisions,
        requirements: history.requirements,
    })
}

pub fn pressures(cx: &Context<'_>) -> Result<Vec<PressureReport>> {
    let router = &mut Router::new(cx)?;
    let cycle = open_cycle(router)?;
    let pressed =
        |pressure: Pressure| Ok(PressureReport { examples: cycle.requests_behind(&pressure.evidence)?, pressure });
    cycle.observe(&mut RouterCatalog::of(router))?.pressures.into_iter().map(pressed).collect()
}

/// The record with the id `typed`. An experiment, a decision or a requirement is shown with its hypothesis.
pub fn show(cx: &Context<'_>, typed: &str) -> Result<ShownRecord> {
    let is = |id: &dyn ToString| id.to_string().eq_ignore_ascii_case(typed.trim());
    let unknown = || {
        err!(NotFound, "there is no record `{typed}`")
            .hint("`skillhold evolve status -v` and `evolve pressures` list them")
    };
    if typed.parse::<skillhold_evolve::PressureId>().is_ok() {
        let pressure = pressures(cx)?.into_iter().find(|one| is(&one.pressure.id)).ok_or_else(unknown)?;
        return Ok(ShownRecord::Pressure { pressure: pressure.into() });
    }
    let mut cycle = open_cycle(&mut Router::new(cx)?)?;
    cycle.peek()?;
    if let Ok(id) = typed.parse() {
        let revision = cycle.revision(&id)?;
        let diff = cycle.diff(&revision)?;
        let entries = revision.entries.0.len();
        return Ok(ShownRecord::Revision { id, digest: revision.digest, parent: revision.parent, entries, diff });
    }
    let history = &cycle.history;
    let owners = [
        history.hypotheses.iter().find(|one| is(&one.id)).map(|one| &one.id),
        history.experiments.iter().find(|one| is(&one.id)).map(|one| &one.hypothesis),
        history.decisions.iter().find(|one| is(&one.id)).map(|one| &one.hypothesis),
        history.requirements.iter().find(|one| is(&one.id)).map(|one| &one.hypothesis),
    ];
    let mut report = cycle.report(owners.into_iter().flatten().next().ok_or_else(unknown)?)?;
    let id = &report.hypothesis.id;
    let is_admitted = |change| admit_for_team(cx, id, Ruling::Start, change).is_ok();
    report.can_be_tried &= report.diff.as_ref().is_some_and(is_admitted);
    Ok(ShownRecord::Hypothesis(report.into()))
}
