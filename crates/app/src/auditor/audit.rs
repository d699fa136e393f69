//! `audit`: the findings of some skills, each traced through the graph.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_audit::Dependency;
use skillhold_graph::{Catalogue, Graph, GraphId, Trace};
use skillhold_install::Problem;
use skillhold_model::envelope::{ChainHop, Confidence, Degradation, Envelope, Provenance, Uuid};
use skillhold_model::risk::{Finding, InferredPermission, Severity};
use skillhold_model::{ErrorClass, Result, err};

use super::baselines::{Accept, Baselines, accept_findings, read_baseline, usual_baselines};
use super::judgement::judge_skills;
use super::targets::{AuditTarget, AuditTargets, audit_targets};
use crate::context::{Context, Written};

const RULES_SOURCE: &str = "Skillhold audit rules";

#[derive(Debug)]
pub struct AuditOptions {
    /// Paths, names of installed skills, or sources.
    pub targets: Vec<String>,
    pub skills: Vec<String>,
    /// With none, no finding fails it.
    pub fail_on: Option<Severity>,
    pub baselines: Baselines,
    pub accept: Option<Accept>,
}

#[derive(Debug, Serialize)]
pub struct AuditReport {
    pub passed: bool,
    /// Gravest first.
    pub findings: Vec<LocatedFinding>,
    /// Those that a baseline has.
    pub silenced: Vec<LocatedFinding>,
    /// Where the weakness of each finding leads.
    pub weaknesses: BTreeMap<GraphId, Trace>,
    pub skills: Vec<AuditedSkill>,
    /// Whether every dependency was held against advisories.
    pub dependencies_checked: bool,
    /// The skills that could not be read at all.
    pub problems: Vec<Problem>,
    #[serde(flatten)]
    pub written: Written,
}

#[derive(Debug, Serialize)]
pub struct LocatedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    /// Its file, from where the command ran or from the top of the source.
    pub path: String,
    /// Its skill's folder, where this machine has one.
    #[serde(skip)]
    pub on_disk: Option<PathBuf>,
    /// The other places with the same cause in its skill, and the other skills with the same code in the same file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<FindingCopy>,
}

#[derive(Debug, Serialize)]
pub struct FindingCopy {
    pub skill: String,
    pub path: String,
    pub line: usize,
}

#[derive(Debug, Serialize)]
pub struct AuditedSkill {
    pub name: String,
    pub path: String,
    pub files: usize,
    pub dependencies: Vec<Dependency>,
    pub inferred_permissions: Vec<InferredPermission>,
    pub unused_permissions: Vec<String>,
}

impl AuditReport {
    pub fn trouble(&self) -> Option<ErrorClass> {
        (!self.passed).then_some(ErrorClass::Finding)
    }
}

pub fn audit(cx: &Context<'_>, audit: &AuditOptions) -> Result<Envelope<AuditReport>> {
    let AuditTargets { skills: targets, problems } = audit_targets(cx, &audit.targets, &audit.skills)?;
    let judged = judge_skills(cx, &Vec::from_iter(targets.iter().map(|target| (target.name.as_str(), &*target.files))));
    cx.audits.save();
    let paths = baseline_paths(cx, audit)?;
    let accepted = audit.accept.as_ref().zip(paths.last()).map(|(accept, path)| {
        // Only among the installed skills does a name tell whose an entry is. With no advisories to match,
        // a reviewed flaw would look as if it had gone.
        let whole =
            targets.iter().zip(&judged.skills).filter(|(_, skill)| audit.targets.is_empty() && skill.is_checked);
        let names = Vec::from_iter(whole.map(|(target, _)| target.name.as_str()));
        accept_findings(
            cx,
            path,
            accept,
            &names,
            &Vec::from_iter(judged.skills.iter().flat_map(|skill| &skill.findings)),
        )
    });
    let written = accepted.transpose()?.unwrap_or_default();
    let baselines = paths.iter().map(|path| read_baseline(&cx.scope, path)).collect::<Result<Vec<_>>>()?;

    let dependencies_checked = judged.skills.iter().all(|skill| skill.is_checked);
    let mut all = Vec::new();
    let mut skills = Vec::new();
    for (AuditTarget { name, folder, on_disk, .. }, skill) in targets.into_iter().zip(judged.skills) {
        let locate = |finding: Finding| LocatedFinding {
            path: skillhold_model::slashed(Path::new(&folder).join(&finding.file)),
            on_disk: on_disk.clone(),
            finding,
            copies: Vec::new(),
        };
        all.extend(skill.findings.into_iter().map(locate));
        skills.push(AuditedSkill {
            name,
            path: folder,
            files: skill.files,
            dependencies: skill.dependencies,
            inferred_permissions: skill.inferred,
            unused_permissions: skill.unused,
        });
    }
    all.sort_by_key(|located| Reverse(located.finding.severity));
    let (silenced, findings): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|located| baselines.iter().any(|baseline| baseline.silences(&located.finding)));
    let [silenced, findings] = [silenced, findings].map(without_copies);
    let fails = |located: &LocatedFinding| audit.fail_on.is_some_and(|least| located.finding.severity >= least);
    // What was not checked may have a finding of any severity.
    let is_complete = problems.is_empty() && (dependencies_checked || audit.fail_on.is_none());
    let passed = is_complete && !findings.iter().any(fails);
    let weaknesses = BTreeMap::new();
    let audited =
        AuditReport { passed, findings, silenced, weaknesses, skills, dependencies_checked, problems, written };
    Ok(traced(audited, judged.graph))
}

/// Findings with one cause are one, and `--accept` takes them together. The gravest stands for them all.
fn without_copies(gravest_first: Vec<LocatedFinding>) -> Vec<LocatedFinding> {
    let mut distinct = Vec::<LocatedFinding>::new();
    let mut places = BTreeMap::new();
    let originals = skillhold_audit::originals(gravest_first.iter().map(|one| &one.finding));
    for (one, original) in gravest_first.into_iter().zip(originals) {
        let at = *places.entry(original).or_insert(distinct.len());
        match distinct.get_mut(at) {
            Some(first) => {
                first.copies.push(FindingCopy { skill: one.finding.skill, path: one.path, line: one.finding.line })
            }
            None => distinct.push(one),
        }
    }
    distinct
}

/// What is accepted goes into the last.
fn baseline_paths(cx: &Context<'_>, audit: &AuditOptions) -> Result<Vec<PathBuf>> {
    match &audit.baselines {
        Baselines::Usual => Ok(usual_baselines(cx).to_vec()),
        Baselines::Only(typed) if audit.accept.is_some() || cx.absolute(typed).exists() => Ok(vec![cx.absolute(typed)]),
        Baselines::Only(typed) => Err(err!(NotFound, "there is no baseline `{}`", typed.display())),
        Baselines::None => Ok(Vec::new()),
    }
}

/// An audit is as sure as the shortest of its chains.
fn traced(mut audited: AuditReport, mut graph: Result<Graph, Degradation>) -> Envelope<AuditReport> {
    let findings = || audited.findings.iter().map(|located| &located.finding);
    for weakness in BTreeSet::from_iter(findings().filter_map(|finding| GraphId::new(&finding.cwe))) {
        let trace = graph.as_ref().ok().map(|graph| graph.trace(&weakness));
        if trace.as_ref().is_some_and(Result::is_err) {
            graph = Err(Degradation::GraphDamaged);
        }
        let trace = trace.and_then(Result::ok).unwrap_or_else(|| Trace::bare(&weakness));
        audited.weaknesses.insert(weakness, trace);
    }
    let mut rules = BTreeSet::from_iter(findings().map(|finding| finding.rule.to_owned())).into_iter();
    let mut provenance = Vec::from_iter(rules.next().map(|first| Provenance::new(RULES_SOURCE, first, rules)));
    let flaws = findings().flat_map(|finding| &finding.flaw);
    let advisories = Vec::from_iter(flaws.flat_map(|flaw| &flaw.advisories).filter_map(|id| GraphId::new(id)));
    let cited =
        audited.weaknesses.values().flat_map(Trace::ids).chain(advisories.iter().map(|id| (Catalogue::Osv, id, None)));
    provenance.extend(graph.as_ref().map(|graph| graph.provenance(cited)).unwrap_or_default());

    let made = |hops: &&Vec<(ChainHop, bool)>| hops.iter().filter(|(_, is_made)| *is_made).count();
    let shortest = audited.weaknesses.values().map(|trace| &trace.hops).min_by_key(made);
    let chains = [Catalogue::Cwe, Catalogue::Capec, Catalogue::Attack, Catalogue::D3fend];
    let chains = chains.into_iter().filter(|_| shortest.is_some());
    let unchecked = (!audited.dependencies_checked).then_some(Degradation::MissingCatalogue("osv"));
    let lacks = match &graph {
        Ok(graph) => Vec::from_iter(graph.missing(chains).chain(unchecked)),
        Err(lack) => vec![lack.clone()],
    };
    let has_dependencies = audited.skills.iter().any(|skill| !skill.dependencies.is_empty());
    let confidence = Confidence::of_chain(audited.findings.len(), shortest.map_or(&[], Vec::as_slice));
    let confidence = match graph.ok().filter(|_| has_dependencies).and_then(|graph| graph.updated(Catalogue::Osv)) {
        None => confidence.aged(&provenance, Timestamp::now()),
        date => confidence.as_of(date, Timestamp::now()),
    };
    Envelope::traced(Uuid::new_v4(), audited, provenance, confidence.noting(lacks))
}
