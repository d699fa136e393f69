//! The audit of what a plan would install: for the policy to judge, and for the plan to show.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use skillhold_audit::{AuditRule, Baseline};
use skillhold_install::{Plan, PlanAction, PlanStep, Proposal};
use skillhold_model::SkillName;
use skillhold_model::risk::{Compared, Finding, InferredPermission};
use skillhold_permit::FlaggedFinding;
use skillhold_store::{Folder, InstallRecord};

use super::baselines::{read_baseline, usual_baselines};
use super::judgement::{Judgement, judge_skills};
use crate::context::Context;
use crate::inventory::files_in;

#[derive(Debug, Default)]
pub(crate) struct Reviews {
    /// What arrives, unless its files cannot be read, and the version before it.
    skills: BTreeMap<String, (Option<Judgement>, Option<Judgement>)>,
    users: Baseline,
    projects: Baseline,
    warnings: Vec<String>,
}

pub(crate) fn brings_content(step: &PlanStep) -> bool {
    matches!(step.action, PlanAction::Install | PlanAction::Update | PlanAction::Adopt | PlanAction::Patch)
}

pub(crate) fn review_plan(cx: &Context<'_>, proposal: &Proposal) -> Reviews {
    let is_judged = cx.gate().policy.has_thresholds();
    let arrivals = Vec::from_iter(proposal.arrivals().filter(|(_, step, _)| is_judged || brings_content(step)));
    if arrivals.is_empty() {
        return Reviews::default();
    }
    let trees = proposal.trees();
    let tree = |digest| trees.get(&digest).cloned().or_else(|| cx.store.get(digest).ok()?);
    // Each host's copy may differ from the others, and edits that came with a clone are in no store.
    let arriving = |step: &PlanStep, held: &InstallRecord| {
        let copies = BTreeMap::from_iter(step.folders.iter().map(|(path, digest)| (*digest, path)));
        let read = |(digest, path): (_, &PathBuf)| tree(digest).or_else(|| files_in(path).ok()?.map(Arc::new));
        let stored = copies.is_empty().then(|| tree(held.stored_copy()));
        copies.into_iter().map(read).chain(stored).collect::<Option<Vec<_>>>().unwrap_or_default()
    };
    let older = proposal.replaced();
    let pairs = arrivals.iter().map(|(name, step, held)| {
        (name.as_str(), [arriving(step, held), Vec::from_iter(older.get(name).and_then(|old| tree(old.base)))])
    });
    review_versions(cx, &Vec::from_iter(pairs))
}

/// `pairs` has each skill's name, with the copies of its new version and of its old one.
pub(crate) fn review_versions(cx: &Context<'_>, pairs: &[(&str, [Vec<Arc<Folder>>; 2])]) -> Reviews {
    let versions = pairs.iter().flat_map(|(name, pair)| pair.iter().flatten().map(|files| (*name, &**files)));
    let judged = judge_skills(cx, &Vec::from_iter(versions));

    let mut warnings = Vec::new();
    let [users, projects] = usual_baselines(cx).map(|path| {
        read_baseline(&cx.scope, &path)
            .map_err(|error| warnings.push(format!("a baseline silences nothing: {error}")))
            .unwrap_or_default()
    });
    warnings.dedup();
    let mut judgements = judged.skills.into_iter();
    let mut next = |copies: &Vec<_>| judgements.by_ref().take(copies.len()).reduce(Judgement::with_copy);
    let skills = pairs.iter().map(|(name, [new, old])| ((*name).to_owned(), (next(new), next(old)))).collect();
    Reviews { skills, users, projects, warnings }
}

impl Reviews {
    pub(crate) fn flagged(&self, name: &SkillName) -> Vec<FlaggedFinding> {
        let flag = |finding: &Finding| FlaggedFinding {
            severity: Some(finding.severity),
            words: format!("{} in {}, line {}: {}", finding.rule, finding.file, finding.line, finding.message),
            is_accepted_by_project: self.projects.silences(finding),
        };
        let unknown =
            |words: &str| FlaggedFinding { severity: None, words: words.into(), is_accepted_by_project: false };
        match self.skills.get(name.as_str()) {
            Some((Some(skill), _)) => {
                let findings = skill.findings.iter().filter(|finding| !self.users.silences(finding)).map(flag);
                let unchecked = "its dependencies cannot be checked until `skillhold graph update` has run";
                findings.chain((!skill.is_checked).then(|| unknown(unchecked))).collect()
            }
            Some((None, _)) => vec![unknown("its files cannot be read")],
            None => Vec::new(),
        }
    }

    /// Whether the new version of `name` is seen to use a permission, a tool or a hook that the old one did not.
    pub(crate) fn does_more(&self, name: &SkillName) -> bool {
        let Some((Some(new), Some(old))) = self.skills.get(name.as_str()) else { return true };
        let rules = [AuditRule::BlanketTools, AuditRule::RunsOnActivation].map(|rule| rule.row().id);
        let is_silenced = |finding: &Finding| self.users.silences(finding) || self.projects.silences(finding);
        let mut tools = new.findings.iter().filter(|finding| rules.contains(&finding.rule) && !is_silenced(finding));
        tools.any(|finding| old.findings.iter().all(|known| known.fingerprint != finding.fingerprint))
            || new.inferred.iter().any(|used| old.inferred.iter().all(|known| known.permission != used.permission))
    }

    pub(crate) fn note(&mut self, plan: &mut Plan) {
        plan.warnings.extend(self.warnings.drain(..).map(Into::into));
        for step in plan.steps.iter_mut().filter(|step| brings_content(step)) {
            if let Some(AuditNews { findings, silenced, mut inferred }) = self.news(&step.name) {
                // `run` confines scripts, so what only a page's example uses needs no grant.
                inferred.retain(|one| one.item.asked || !skillhold_audit::is_page(&one.item.file));
                step.findings = findings;
                step.silenced = silenced;
                step.inferred_permissions = inferred;
            }
        }
    }

    /// Takes out what was found in `name`.
    pub(crate) fn news(&mut self, name: &str) -> Option<AuditNews> {
        let (skill, old) = self.skills.remove(name)?;
        let Judgement { findings, inferred, .. } = skill?;
        let fingerprints = old.iter().flat_map(|old| &old.findings).map(|finding| &finding.fingerprint);
        let permissions = old.iter().flat_map(|old| &old.inferred).map(|one| &one.permission);
        let known = BTreeSet::from_iter(fingerprints.chain(permissions));
        let (silenced, findings): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| self.users.silences(finding) || self.projects.silences(finding));
        Some(AuditNews {
            findings: findings
                .into_iter()
                .map(|item| Compared { new: !known.contains(&item.fingerprint), item })
                .collect(),
            silenced,
            inferred: inferred
                .into_iter()
                .map(|item| Compared { new: !known.contains(&item.permission), item })
                .collect(),
        })
    }
}

/// What the audit finds in a version, and whether the one before was without it.
#[derive(Debug, Default)]
pub(crate) struct AuditNews {
    pub findings: Vec<Compared<Finding>>,
    pub silenced: Vec<Finding>,
    pub inferred: Vec<Compared<InferredPermission>>,
}
