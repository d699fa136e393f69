//! `check` and `bundle check`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_author::check::{self, HostRules, KeySupport};
use skillhold_author::{CheckFinding, CheckRule, CheckSeverity, FileTree, bundle};
use skillhold_install::{Host, Hosts, SkillSizes, holder_of, mistreatment};
use skillhold_model::capability::CapabilityId;
use skillhold_model::{ErrorClass, Result, SkillFile, SkillPart, err};

use super::{Opened, file_name, open_bundle, open_folder};
use crate::context::{Context, Moves, WriteMode, Written, file_writer, moves};

#[derive(Debug, Default)]
pub struct CheckOptions {
    /// What these hosts do to a skill is a warning. With none, what any does is a note.
    pub hosts: Hosts,
    pub allowed: Vec<CheckRule>,
    /// A warning fails it too.
    pub strict: bool,
}

impl HostRules for CheckOptions {
    fn mistreatment(&self, name: &str, skill: &SkillFile) -> Vec<(SkillPart, String)> {
        let measures = SkillSizes::of(skill);
        let hosts = Host::all().filter(|host| self.hosts.is_empty() || self.hosts.contains(host));
        let mut all = Vec::from_iter(hosts.flat_map(|host| mistreatment(host, name, measures)));
        all.sort();
        all
    }

    fn support(&self, key: &str) -> KeySupport {
        let defining = Hosts::from_iter(Host::all().filter(|host| host.defines_key(key)));
        if defining.is_empty() {
            KeySupport::Unknown
        } else if defining.is_disjoint(&self.hosts) {
            KeySupport::Elsewhere(defining.iter().map(|host| host.name()).collect())
        } else {
            KeySupport::Defined { lacking: self.hosts.difference(&defining).map(|host| host.name()).collect() }
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct CheckReport {
    pub passed: bool,
    pub skills: usize,
    pub bundles: usize,
    pub findings: Vec<CheckFinding>,
    /// The capabilities that cite what the newest version of a source no longer has.
    pub revisit: BTreeSet<CapabilityId>,
    /// What `--fix` has fixed.
    pub fixed: Vec<CheckFinding>,
    #[serde(flatten)]
    pub written: Written,
}

impl CheckReport {
    pub fn trouble(&self) -> Option<ErrorClass> {
        (!self.passed).then_some(ErrorClass::Finding)
    }

    pub(super) fn judged(mut self, check: &CheckOptions) -> Self {
        self.findings.retain(|finding| !check.allowed.contains(&finding.rule));
        let named =
            self.findings.iter_mut().filter(|finding| finding.rule == CheckRule::Host && !check.hosts.is_empty());
        named.for_each(|finding| finding.severity = CheckSeverity::Warning);
        let failing = if check.strict { CheckSeverity::Warning } else { CheckSeverity::Error };
        Self { passed: self.findings.iter().all(|finding| finding.severity < failing), ..self }
    }
}

/// Checks every skill and bundle under `paths`. With `fix`, it first fixes what is safe to fix.
pub fn check(cx: &Context<'_>, paths: &[PathBuf], check: &CheckOptions, fix: Option<WriteMode>) -> Result<CheckReport> {
    let Some(write) = fix else { return Ok(check_all(cx, paths, check)?.0) };
    let writer = file_writer(cx, write)?;
    let (before, fixes) = check_all(cx, paths, check)?;
    let mut fixes =
        fixes.into_iter().map(|(root, edits)| moves(&root, edits)).collect::<Result<Vec<Moves>>>()?.concat();
    // Two paths may lead to one file.
    let mut seen = BTreeSet::new();
    fixes.retain(|(path, ..)| seen.insert(path.clone()));
    let written = writer.write("check --fix", fixes)?;
    if written.operation.is_none() {
        return Ok(CheckReport { written, ..before });
    }
    let fixed = before.findings.into_iter().filter(|finding| finding.fixable).collect();
    Ok(CheckReport { fixed, written, ..check_all(cx, paths, check)?.0 })
}

fn check_all(
    cx: &Context<'_>,
    paths: &[PathBuf],
    check: &CheckOptions,
) -> Result<(CheckReport, Vec<(PathBuf, skillhold_author::FileEdits)>)> {
    let mut all = CheckReport::default();
    let mut fixes = Vec::new();
    for typed in paths {
        let Opened { shown, root, tree } = open_folder(cx, typed)?;
        if fixes.iter().any(|(seen, _)| *seen == root) {
            continue;
        }
        // A host knows a linked folder by the link's name.
        let title = Some(file_name(&holder_of(cx.absolute(typed)))).filter(|name| !name.is_empty());
        let found = check::check(&tree, &title.unwrap_or_else(|| file_name(&root)), check, &check.allowed);
        if found.skills + found.bundles == 0 && found.findings.iter().all(|finding| !finding.is_error()) {
            return Err(err!(NotFound, "there is no SKILL.md and no bundle in `{}`", typed.display())
                .hint("`skillhold new NAME` starts a skill"));
        }
        all.skills += found.skills;
        all.bundles += found.bundles;
        all.findings.extend(found.findings.into_iter().map(|finding| finding.under(&shown)));
        fixes.push((root, found.fixes));
    }
    Ok((all.judged(check), fixes))
}

pub fn check_bundle(cx: &Context<'_>, typed: &Path, check: &CheckOptions) -> Result<CheckReport> {
    let Opened { shown, tree, .. } = open_bundle(cx, typed)?;
    Ok(checked_bundle(tree, &shown).0.judged(check))
}

/// Also returns the bundle, if it follows the schema.
pub(super) fn checked_bundle(tree: FileTree, shown: &str) -> (CheckReport, Option<bundle::Bundle>) {
    let bundle::BundleReport { findings, revisit, bundle } = bundle::check(tree);
    let findings = findings.into_iter().map(|finding| finding.under(shown)).collect();
    (CheckReport { bundles: 1, findings, revisit, ..CheckReport::default() }, bundle)
}
