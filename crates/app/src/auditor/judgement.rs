//! An inspection joined with what only this crate has: the graph's advisories, and what a skill asks for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use skillhold_audit::{AuditRule, Dependency, SkillAudit};
use skillhold_graph::{Exposure, Flaw, Graph, Malware, MalwareExtent};
use skillhold_install::skill_file;
use skillhold_model::Result;
use skillhold_model::envelope::Degradation;
use skillhold_model::risk::{DependencyFlaw, Finding, InferredPermission, Severity};
use skillhold_model::text::clipped;
use skillhold_permit::{Permission, PermissionKind};
use skillhold_store::Folder;

use crate::context::Context;
use crate::permits::needed_permission;

/// All that an audit has to say of one skill.
#[derive(Debug)]
pub(super) struct Judgement {
    pub files: usize,
    /// Gravest first.
    pub findings: Vec<Finding>,
    pub dependencies: Vec<Dependency>,
    /// Whether the graph has advisories for every one of them.
    pub is_checked: bool,
    pub inferred: Vec<InferredPermission>,
    /// The hosts, variables and paths that it asks for, and that nothing in it was seen to use.
    pub unused: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Judgements {
    pub skills: Vec<Judgement>,
    /// The graph, or why there is none to use.
    pub graph: Result<Graph, Degradation>,
}

impl Judgement {
    /// Adds what only another copy of the skill has.
    pub(super) fn with_copy(mut self, other: Self) -> Self {
        let known = BTreeSet::from_iter(self.findings.iter().map(|finding| finding.fingerprint.clone()));
        self.findings.extend(other.findings.into_iter().filter(|finding| !known.contains(&finding.fingerprint)));
        self.is_checked &= other.is_checked;
        self
    }
}

/// One judgement for each of `skills`. A graph that fails costs only what it would have added.
pub(super) fn judge_skills(cx: &Context<'_>, skills: &[(&str, &Folder)]) -> Judgements {
    cx.ui.working("Auditing");
    let inspections = cx.audits.inspect(skills);
    let opened = Graph::open(&cx.settings.folders.cache).map_err(|_| Degradation::GraphDamaged);
    let mut graph = opened.and_then(|graph| graph.ok_or(Degradation::GraphMissing));
    let judgement = |((name, folder), inspection): (&(&str, &Folder), SkillAudit)| {
        let (inferred, unused) = permissions(&inspection, folder);
        let SkillAudit { files, mut findings, mut dependencies, .. } = inspection;
        skillhold_audit::prefer_locked(&mut dependencies, skillhold_graph::admits);
        match graph.as_ref().map(|graph| flawed(graph, name, &dependencies)) {
            Ok(Ok(flawed)) => findings.extend(flawed),
            Ok(Err(_)) => graph = Err(Degradation::GraphDamaged),
            Err(_) => {}
        }
        findings.sort_by(|a, b| (Reverse(a.severity), &a.file, a.line).cmp(&(Reverse(b.severity), &b.file, b.line)));
        let is_checked =
            dependencies.iter().all(|one| graph.as_ref().is_ok_and(|graph| graph.has_advisories(one.ecosystem)));
        Judgement { files, findings, dependencies, is_checked, inferred, unused }
    };
    let skills = skills.iter().zip(inspections).map(judgement).collect();
    Judgements { skills, graph }
}

fn permissions(inspection: &SkillAudit, folder: &Folder) -> (Vec<InferredPermission>, Vec<String>) {
    // Paths are compared as they are written, so that an audit says the same on every machine.
    let parse = |text: &str| Permission::parse_for_script(text, &|path| PathBuf::from(path)).ok();
    let asked = skill_file(folder).map(|skill| skill.permissions).unwrap_or_default();
    let asked = Vec::from_iter(asked.iter().filter_map(|ask| parse(ask)));
    let needed = inspection.needs.iter().filter_map(|(need, place)| Some((needed_permission(need, parse)?, place)));
    let needed = Vec::from_iter(needed);
    // A URL with no port is at that of HTTP or HTTPS.
    let meets = |ask: &Permission, need: &Permission| {
        ask.covers(need)
            || [80, 443].iter().filter_map(|port| parse(&format!("{need}:{port}"))).any(|need| ask.covers(&need))
    };
    let is_inferable = |ask: &&Permission| {
        [PermissionKind::NetworkConnect, PermissionKind::EnvRead, PermissionKind::HomeRead].contains(&ask.capability)
    };
    let unused = asked
        .iter()
        .filter(is_inferable)
        .filter(|ask| !needed.iter().any(|(need, _)| meets(ask, need) || need.covers(ask)));
    let inferred = needed.iter().map(|(need, (file, line))| InferredPermission {
        permission: need.to_string(),
        asked: asked.iter().any(|ask| meets(ask, need)),
        file: file.clone(),
        line: *line,
    });
    (inferred.collect(), unused.map(ToString::to_string).collect())
}

/// One finding for each flaw of each package, at the line that lets it in most surely.
fn flawed(graph: &Graph, skill: &str, dependencies: &[Dependency]) -> Result<Vec<Finding>> {
    let mut worst = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for dependency in dependencies.iter().filter(|one| seen.insert((one.ecosystem, &one.name, &one.requirement))) {
        let package = dependency.ecosystem.url(&dependency.ecosystem.normalised(&dependency.name), None);
        for flaw in graph.flaws(dependency.ecosystem, &dependency.name, &dependency.requirement)? {
            let key = (package.clone(), flaw.id.clone());
            if worst.get(&key).is_none_or(|(_, known): &(_, Flaw)| known.exposure < flaw.exposure) {
                worst.insert(key, (dependency, flaw));
            }
        }
    }
    Ok(worst.into_iter().map(|((package, _), (dependency, flaw))| finding(skill, package, dependency, flaw)).collect())
}

/// The severity, and the words between the requirement and the flaw's id.
fn rate_flaw(flaw: &Flaw) -> (Severity, String) {
    let rated = if flaw.is_exploited { Severity::Critical } else { flaw.severity.unwrap_or(Severity::Medium) };
    let (severity, verb) = match flaw.exposure {
        Exposure::Pin => (rated, "has"),
        Exposure::Floor => (Severity::Low, "admits versions with"),
        _ if flaw.is_exploited || flaw.fixed.is_some() => (rated, "admits no fix of"),
        // Many advisories that never get a fix are disputed.
        _ => (rated.min(Severity::Medium), "admits no fix of"),
    };
    (severity, verb.to_owned())
}

/// The same for malware with no fix.
fn rate_malware(malware: &Malware, exposure: Exposure) -> (Severity, String) {
    let releases = malware.named_releases();
    let among = if malware.releases.len() > 1 { format!("one of {releases}") } else { releases.clone() };
    match (malware.extent, exposure) {
        (MalwareExtent::Package, Exposure::Likely) => {
            (Severity::High, "is an unlisted release of the malware in".into())
        }
        (MalwareExtent::Package, _) => (Severity::Critical, "is the malware in".into()),
        (_, Exposure::Pin) => (Severity::Critical, "is a malicious release, by".into()),
        (_, Exposure::Range) => (Severity::Critical, format!("resolves to {among}, by")),
        (MalwareExtent::Releases, Exposure::Likely) => (Severity::High, format!("starts at {among}, by")),
        (MalwareExtent::Unknown, Exposure::Likely) => {
            (Severity::High, format!("has {releases} and no known honest one, by"))
        }
        (MalwareExtent::Releases, Exposure::Floor) => (Severity::Low, format!("admits {among}, by")),
        (MalwareExtent::Unknown, Exposure::Floor) => (Severity::Medium, format!("admits {among}, by")),
    }
}

fn finding(
    skill: &str,
    package: String,
    Dependency { name, requirement, file, line, .. }: &Dependency,
    flaw: Flaw,
) -> Finding {
    let unfixed_malware = flaw.malware.as_ref().filter(|_| flaw.fixed.is_none());
    let rule =
        if flaw.exposure == Exposure::Pin { AuditRule::VulnerableDependency } else { AuditRule::VulnerableRange };
    let (severity, verb) = match unfixed_malware {
        Some(malware) => rate_malware(malware, flaw.exposure),
        None => rate_flaw(&flaw),
    };
    let wanted = format!("{name} {requirement}").trim_end().to_owned();
    let exploited = if flaw.is_exploited { ", which is being exploited" } else { "" };
    let message = format!("{wanted} {verb} {}{exploited}: {}", flaw.id, clipped(&flaw.summary, 100));
    // A flaw's own id changes when it is given a CVE.
    let code = format!("{package} {requirement} {}", flaw.advisories.first().unwrap_or(&flaw.id));
    let found = rule.finding(severity, skill, (file, *line), message, &code);
    let fix = match &flaw.fixed {
        Some(version) => format!("Require {name} {version} or later"),
        None => unfixed_malware
            .map_or_else(|| format!("No fix is recorded; try the newest {name}, or another package"), Malware::advice),
    };
    let advisories = flaw.advisories.iter().map(ToString::to_string).collect();
    Finding {
        cwe: flaw.cwe.map_or(found.cwe, |cwe| cwe.to_string()),
        excerpt: wanted,
        fix,
        flaw: Some(DependencyFlaw {
            package,
            requirement: requirement.clone(),
            flaw: flaw.id.to_string(),
            advisories,
            fixed: flaw.fixed,
            exploited: flaw.is_exploited,
        }),
        ..found
    }
}
