//! The audit of what a plan would install: for the policy to judge, and for the plan to show.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use skillhold_audit::Baseline;
use skillhold_install::{Plan, PlanAction, PlanStep, Proposal};
use skillhold_model::SkillName;
use skillhold_model::risk::{Compared, Finding};
use skillhold_permit::FlaggedFinding;
use skillhold_store::{Folder, InstallRecord};

use super::judgement::Judgement;
use crate::App;
use crate::installed::files_in;

#[derive(Debug, Default)]
pub(crate) struct Reviews {
    /// What arrives, unless its files cannot be read, and the version before it.
    skills: BTreeMap<String, (Option<Judgement>, Option<Judgement>)>,
    users: Baseline,
    projects: Baseline,
    warnings: Vec<String>,
}

pub(crate) fn brings_content(step: &PlanStep) -> bool {
    matches!(step.action, PlanAction::Install | PlanAction::Update | PlanAction::Adopt)
}

impl App<'_> {
    pub(crate) fn review(&self, proposal: &Proposal) -> Reviews {
        let is_judged = self.gate().policy.has_thresholds();
        let arrivals = Vec::from_iter(proposal.arrivals().filter(|(_, step, _)| is_judged || brings_content(step)));
        if arrivals.is_empty() {
            return Reviews::default();
        }
        let trees = proposal.trees();
        let tree = |digest| trees.get(&digest).cloned().or_else(|| self.store.get(digest).ok()?);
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
        let pairs: Vec<(&str, [Vec<Arc<Folder>>; 2])> = pairs.collect();
        let versions = pairs.iter().flat_map(|(name, pair)| pair.iter().flatten().map(|files| (*name, &**files)));
        let judged = self.judge(&Vec::from_iter(versions));

        let mut warnings = Vec::new();
        let [users, projects] = self.usual_baselines().map(|path| {
            self.baseline(&path)
                .map_err(|error| warnings.push(format!("a baseline silences nothing: {error}")))
                .unwrap_or_default()
        });
        warnings.dedup();
        let mut judgements = judged.skills.into_iter();
        let mut next = |copies: &Vec<_>| judgements.by_ref().take(copies.len()).reduce(Judgement::with_copy);
        let skills = pairs.iter().map(|(name, [new, old])| ((*name).to_owned(), (next(new), next(old)))).collect();
        Reviews { skills, users, projects, warnings }
    }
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

    pub(crate) fn note(&mut self, plan: &mut Plan) {
        plan.warnings.extend(self.warnings.drain(..).map(Into::into));
        for step in plan.steps.iter_mut().filter(|step| brings_content(step)) {
            let Some((Some(skill), old)) = self.skills.remove(&step.name) else { continue };
            let fingerprints = old.iter().flat_map(|old| &old.findings).map(|finding| &finding.fingerprint);
            let permissions = old.iter().flat_map(|old| &old.inferred).map(|one| &one.permission);
            let known = BTreeSet::from_iter(fingerprints.chain(permissions));
            let (silenced, findings): (Vec<_>, Vec<_>) = skill
                .findings
                .into_iter()
                .partition(|finding| self.users.silences(finding) || self.projects.silences(finding));
            step.silenced = silenced;
            step.findings =
                findings.into_iter().map(|item| Compared { new: !known.contains(&item.fingerprint), item }).collect();
            step.inferred_permissions = skill
                .inferred
                .into_iter()
                .map(|item| Compared { new: !known.contains(&item.permission), item })
                .collect();
        }
    }
}
