//! Reads the transcripts into a scope's record of use, and plans the move of its idle skills.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use skillhold_evolve::{ImportedKind, ImportedUse};
use skillhold_install::{Problem, ScopeKind, real_path};
use skillhold_model::{Result, SkillName, err};

use super::lessons::Lessons;
use super::report::{ActivityReport, judge};
use super::skills::ScopeSkills;
use crate::context::{Context, WriteMode};
use crate::installer::{ChangeOptions, PlanReport, adopt_and_route};
use crate::transcripts::{self, TranscriptTotals, Turn};
use crate::usage::UsageLog;

#[derive(Debug, Serialize)]
pub struct UsageImport {
    pub transcripts: Vec<TranscriptTotals>,
    /// The transcripts that could not be read to their end.
    pub unreadable: Vec<Problem>,
    /// The prompts that this import has added to the events, each with the load that followed it.
    pub new_requests: usize,
    #[serde(flatten)]
    pub activity: ActivityReport,
}

struct Found<'s> {
    uses: BTreeSet<ImportedUse>,
    /// Of each skill that was adopted.
    first_listed: BTreeMap<&'s SkillName, ImportedUse>,
    lessons: Lessons,
}

impl<'s> Found<'s> {
    fn add(&mut self, turn: Turn, skills: &'s ScopeSkills) {
        let seen = |kind| ImportedUse { at: turn.at, host: turn.host.id().into(), kind };
        let loads =
            Vec::from_iter(turn.loads.iter().filter_map(|(at, mention)| Some((*at, skills.meant_by(mention)?))));
        self.uses.extend(loads.iter().map(|(_, skill)| seen(ImportedKind::Load((*skill).clone()))));
        self.uses.extend(turn.opens_session.then(|| seen(ImportedKind::Session)));
        for skill in turn.listed().filter_map(|mention| skills.meant_by(&mention)) {
            let is_first = self.first_listed.get(skill).is_none_or(|known| turn.at < known.at);
            if is_first && skills.0.get(skill).is_some_and(|skill| skill.is_adopted) {
                self.first_listed.insert(skill, seen(ImportedKind::Listed(skill.clone())));
            }
        }
        self.lessons.consider(turn, &loads);
    }
}

/// Reads every host's transcripts. What they show is added to what earlier imports kept, since hosts delete old ones.
pub fn import(cx: &Context<'_>, write: WriteMode) -> Result<UsageImport> {
    if cx.settings.database.is_some() {
        let error = err!(Usage, "your transcripts stay on this machine, and are not imported into a team's database");
        return Err(error.hint("leave out `--database`"));
    }
    cx.gate().policy.require_sound()?;
    let usage = UsageLog::new(cx);
    let keeps = write == WriteMode::Really && usage.records(cx.gate());
    let skills = ScopeSkills::read(cx)?;
    let folders = project_folders(cx)?;
    let found = Found { uses: BTreeSet::new(), first_listed: BTreeMap::new(), lessons: Lessons::new(&usage, keeps) };
    let found = Mutex::new(found);
    let (transcripts, unreadable) = transcripts::read_all(cx, &|turn: Turn| {
        let is_of_interest = turn.opens_session || !turn.loads.is_empty();
        if is_of_interest && folders.as_ref().is_none_or(|folders| is_within(&turn.folder, folders)) {
            found.lock().unwrap_or_else(PoisonError::into_inner).add(turn, &skills);
        }
    })?;
    let Found { mut uses, first_listed, lessons } = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    uses.extend(first_listed.into_values());
    if keeps && !uses.is_empty() {
        usage.keep_imported(&uses)?;
    }
    let new_requests = lessons.record(cx)?;
    uses.append(&mut usage.imported()?);
    Ok(UsageImport { transcripts, unreadable, new_requests, activity: judge(cx, &skills, &uses)? })
}

/// Every checkout of the project. `None` for the user's skills, which each session has.
fn project_folders(cx: &Context<'_>) -> Result<Option<Vec<PathBuf>>> {
    if cx.scope.kind == ScopeKind::User {
        return Ok(None);
    }
    let ledger = cx.settled_ledger()?;
    let project = cx.identity(&ledger)?.project;
    let others = ledger.checkouts()?.into_iter().filter(|checkout| checkout.identity.project == project);
    Ok(Some(others.map(|checkout| checkout.folder()).chain([cx.scope.project.clone()]).collect()))
}

fn is_within(folder: &Path, tops: &[PathBuf]) -> bool {
    let is_below = |folder: &Path| tops.iter().any(|top| folder.starts_with(top));
    is_below(folder) || (folder.is_absolute() && is_below(&real_path(folder)))
}

/// The one plan that moves the idle skills behind the router, if there are any to move.
pub fn route_idle(cx: &Context<'_>, activity: &ActivityReport, change: ChangeOptions) -> Result<Option<PlanReport>> {
    let names = Vec::from_iter(activity.movable().map(|skill| skill.name.to_string()));
    (!names.is_empty()).then(|| adopt_and_route(cx, names, change)).transpose()
}
