//! What needs the user's attention. Each part is an answer of its own, so that a slow one holds up no other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{Host, Problem, ScopeKind, crowding};
use skillhold_model::risk::{Finding, Severity};
use skillhold_model::{Error, Result, SkillName};

use super::matrix::{MatrixRow, SkillMatrix};
use crate::activity::{self, ActivityState, SkillActivity};
use crate::auditor::{AuditOptions, Baselines, audit};
use crate::context::Context;
use crate::installer::{self, Against, Outdated, SkillComparison, SkillDiff};
use crate::inventory::{Presence, Stage};

/// The most items of one kind that a page is sent.
const MOST_ITEMS: usize = 50;

/// The first items of a list, and how many it has.
#[derive(Debug, Serialize)]
pub struct Excerpt<T> {
    all: usize,
    first: Vec<T>,
}

impl<T> FromIterator<T> for Excerpt<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_iter();
        let first = Vec::from_iter(items.by_ref().take(MOST_ITEMS));
        Self { all: first.len() + items.count(), first }
    }
}

/// Something of one scope.
#[derive(Debug, Serialize)]
pub struct Scoped<T> {
    scope: ScopeKind,
    #[serde(flatten)]
    item: T,
}

#[derive(Debug, Serialize)]
pub struct Attention<'m> {
    as_of: Timestamp,
    all: usize,
    policy: Option<&'m Error>,
    drift: Excerpt<&'m MatrixRow>,
    dropped: Excerpt<Dropped<'m>>,
}

/// What one host does with some skills, or with all of a crowd.
#[derive(Debug, Serialize)]
struct Dropped<'m> {
    host: &'static str,
    /// Whether they do not reach the model at all.
    is_grave: bool,
    cause: String,
    /// Their ids.
    skills: Excerpt<&'m str>,
}

/// Whether a host has the skill, and gives its model less of it than its author wrote.
fn is_short(presence: &Presence) -> bool {
    let has_remark = presence.cause.is_some() && !matches!(presence.verdict.as_deref(), Some("loaded" | "verified"));
    presence.stage == Stage::Dropped || has_remark && !matches!(presence.stage, Stage::Absent | Stage::Blocked)
}

impl SkillMatrix {
    /// `as_of` is when the matrix was last found to hold.
    pub fn attention(&self, as_of: Timestamp) -> Attention<'_> {
        let mut causes = BTreeMap::<(bool, Host, &str), Vec<&str>>::new();
        let mut listed = BTreeMap::<Host, usize>::new();
        for row in &self.skills {
            for (host, presence @ Presence { stage, cause, .. }) in &row.hosts {
                *listed.entry(*host).or_default() += usize::from(!row.routed && *stage != Stage::Absent);
                if let Some(advice) = self.unconnected.get(host).filter(|_| *stage == Stage::Routed) {
                    causes.entry((false, *host, advice)).or_default().push(&row.id);
                }
                // An unmanaged skill that cannot be read is no drift, and would be told of nowhere else.
                let is_lost = *stage == Stage::Dropped || *stage == Stage::Absent && row.state.is_none();
                if let Some(cause) = cause.as_deref().filter(|_| is_lost || is_short(presence)) {
                    causes.entry((!is_lost, *host, cause)).or_default().push(&row.id);
                }
            }
        }
        let dropped = causes.into_iter().map(|((is_mild, host, cause), skills)| Dropped {
            host: host.name(),
            is_grave: !is_mild,
            cause: cause.to_owned(),
            skills: Excerpt::from_iter(skills),
        });
        let crowded = listed.into_iter().filter_map(|(host, skills)| {
            let cause = crowding(host, skills)?;
            Some(Dropped { host: host.name(), is_grave: false, cause, skills: Excerpt::from_iter([]) })
        });
        // An unreadable policy blocks every skill, which is one thing to fix.
        let drift = self.skills.iter().filter(|row| row.has_drifted() && self.policy.is_none());
        Attention {
            as_of,
            all: self.skills.len(),
            policy: self.policy.as_ref(),
            drift: drift.collect(),
            dropped: dropped.chain(crowded).collect(),
        }
    }
}

/// What `work` gives for each scope.
fn in_each_scope<T>(cx: &Context<'_>, work: impl Fn(&Context<'_>) -> Result<T>) -> Result<Vec<(ScopeKind, T)>> {
    cx.scopes().map(|scope| Ok((scope.kind, work(&cx.in_scope(scope))?))).collect()
}

fn scoped<T>(scope: ScopeKind, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = Scoped<T>> {
    items.into_iter().map(move |item| Scoped { scope, item })
}

/// The findings from `medium` up that no baseline has, gravest first.
pub fn new_findings(cx: &Context<'_>) -> Result<Excerpt<Scoped<Finding>>> {
    let options = AuditOptions {
        targets: Vec::new(),
        skills: Vec::new(),
        fail_on: None,
        baselines: Baselines::Usual,
        accept: None,
    };
    let audits = in_each_scope(cx, |cx| audit(cx, &options)?.into_data())?;
    let findings =
        audits.into_iter().flat_map(|(scope, all)| scoped(scope, all.findings.into_iter().map(|one| one.finding)));
    let mut findings = Vec::from_iter(findings.filter(|one| one.item.severity >= Severity::Medium));
    findings.sort_by_key(|one| Reverse(one.item.severity));
    Ok(Excerpt::from_iter(findings))
}

#[derive(Debug, Serialize)]
pub struct Updates {
    as_of: Timestamp,
    skills: Excerpt<Scoped<Outdated>>,
    /// The skills whose source could not be asked.
    problems: Excerpt<Problem>,
}

/// It asks every source.
pub fn updates(cx: &Context<'_>) -> Result<Updates> {
    let as_of = Timestamp::now();
    let (mut skills, mut problems) = (Vec::new(), Vec::new());
    for (scope, report) in in_each_scope(cx, |cx| installer::outdated(cx, &[], true))? {
        skills.extend(scoped(scope, report.skills));
        problems.extend(report.problems);
    }
    Ok(Updates { as_of, skills: Excerpt::from_iter(skills), problems: Excerpt::from_iter(problems) })
}

/// What has changed in a skill of `scope` since it was locked.
pub fn skill_diff(
    cx: &Context<'_>,
    scope: ScopeKind,
    name: &SkillName,
    against: Against,
) -> Result<SkillComparison<SkillDiff>> {
    installer::diff(&cx.of_scope(scope)?, &[name.to_string()], against)
}

#[derive(Debug, Serialize)]
pub struct IdleSkills {
    /// How many of hosts' sessions have been imported. With none, nothing is known to be idle.
    sessions: usize,
    context_bytes: usize,
    /// The most costly first.
    skills: Excerpt<Scoped<SkillActivity>>,
}

pub fn idle_skills(cx: &Context<'_>) -> Result<IdleSkills> {
    let reports = in_each_scope(cx, activity::report)?;
    let sessions = reports.iter().map(|(_, report)| report.sessions).max().unwrap_or(0);
    let context_bytes = reports.iter().map(|(_, report)| report.idle_context_bytes).sum();
    let skills = reports.into_iter().flat_map(|(scope, report)| scoped(scope, report.skills));
    let mut skills = Vec::from_iter(skills.filter(|one| one.item.state == ActivityState::Idle));
    skills.sort_by_key(|one| Reverse(one.item.context_bytes));
    Ok(IdleSkills { sessions, context_bytes, skills: Excerpt::from_iter(skills) })
}
