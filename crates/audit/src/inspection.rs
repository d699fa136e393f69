//! Whole skills: each distinct file is read once, and its notices become findings of every skill that has it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use skillhold_model::risk::{Finding, Severity};
use skillhold_model::{Digest, RelPath, SKILL_MD};
use skillhold_store::{File, Folder, is_litter};

use crate::file::{FileReading, is_page};
use crate::links::{Library, Links, Offers};
use crate::plugin::{Plugin, PluginPart};
use crate::reach::{self, Reach};
use crate::scan::Setting;
use crate::{AuditRule, Dependency, Need, file};

/// Of the scripts that stay parsed for a second reading. Each takes many times its size in memory.
const MOST_KEPT_BYTES: usize = 1024 * 1024;

#[derive(Debug, Default)]
pub struct SkillAudit {
    pub files: usize,
    pub findings: Vec<Finding>,
    pub dependencies: Vec<Dependency>,
    /// What its scripts and the code blocks of its `SKILL.md` reach for, each where it first does.
    /// A script comes before a page.
    pub needs: BTreeMap<Need, (RelPath, usize)>,
    /// Whether a file could not be read as it was hashed, so that another audit of the same digest may differ.
    pub(crate) has_read_error: bool,
}

/// All that the reading of a file depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    digest: Digest,
    path: &'a RelPath,
    part: Option<PluginPart>,
}

fn files_of(folder: &Folder) -> Vec<(Key<'_>, &File)> {
    let plugin = Plugin::in_folder(folder);
    let files = folder.files.iter().filter(|(path, _)| !path.parts().any(is_litter));
    let key =
        |path, file: &File| Key { digest: file.digest, path, part: plugin.as_ref().and_then(|one| one.part(path)) };
    files.map(|(path, file)| (key(path, file), file)).collect()
}

/// One inspection for each of `skills`, which are names and their files.
pub fn inspect<'a>(skills: &[(&str, &'a Folder)]) -> Vec<SkillAudit> {
    let listed = Vec::from_iter(skills.iter().map(|(_, folder)| files_of(folder)));
    let distinct = BTreeMap::from_iter(listed.iter().flatten().copied());
    // The largest first, so that no thread is left alone with one at the end.
    let mut queue = Vec::from_iter(distinct);
    queue.sort_by_key(|(_, file)| Reverse(file.blob.size()));
    let kept = AtomicUsize::new(0);
    let alone = |(key, file): (Key<'a>, _)| {
        let links = Links { is_aside: reach::is_aside(key.path), ..Links::default() };
        let mut reading = file::read(key.path, file, key.part, &links);
        if let Some(Library { text, program, .. }) = &mut reading.library {
            program.take_if(|_| kept.fetch_add(text.len(), Ordering::Relaxed) > MOST_KEPT_BYTES);
        }
        (key, reading)
    };
    let read: BTreeMap<_, _> = queue.into_iter().par_bridge().map(alone).collect();
    let inspection = |((name, _), files): (&(&str, &Folder), &Vec<(Key<'a>, &File)>)| {
        let first = BTreeMap::from_iter(files.iter().filter_map(|(key, _)| Some((key.path, read.get(key)?))));
        let reached = read_reached(files, &first);
        let mut readings = first;
        readings.extend(reached.iter().map(|(path, reading)| (*path, reading)));
        let reach = Reach::of(&readings);
        let offers = Offers::of(
            readings
                .iter()
                .map(|(path, reading)| (*path, *reading))
                .filter(|(path, _)| !reach.unreached.contains(path)),
        );
        let again = |(key, file): &(Key<'a>, &File)| {
            let alone = readings.get(key.path).filter(|_| !reach.unreached.contains(key.path))?;
            Some((key.path, file::read(key.path, file, key.part, &offers.links(key.path, alone)?).after(alone)))
        };
        let linked: Vec<_> = files.par_iter().filter_map(again).collect();
        readings.extend(linked.iter().map(|(path, reading)| (*path, reading)));
        gathered(name, &readings, &reach)
    };
    skills.par_iter().zip(&listed).map(inspection).collect()
}

/// Reads in full each skimmed script that something leads to. That may lead to more.
fn read_reached<'a>(
    files: &[(Key<'a>, &File)],
    first: &BTreeMap<&'a RelPath, &FileReading>,
) -> Vec<(&'a RelPath, FileReading)> {
    let mut reached = Vec::new();
    loop {
        let mut readings = first.clone();
        readings.extend(reached.iter().map(|(path, reading)| (*path, reading)));
        let is_skimmed = |path| readings.get(path).is_some_and(|reading| reading.is_skimmed);
        if !readings.values().any(|reading| reading.is_skimmed) {
            return reached;
        }
        let reach = Reach::of(&readings);
        let due = files
            .par_iter()
            .filter(|(key, _)| is_skimmed(key.path) && (reach.runs_tests || !reach.unreached.contains(key.path)));
        let more: Vec<_> =
            due.map(|(key, file)| (key.path, file::read(key.path, file, key.part, &Links::default()))).collect();
        if more.is_empty() {
            return reached;
        }
        reached.extend(more);
    }
}

fn gathered(name: &str, readings: &BTreeMap<&RelPath, &FileReading>, reach: &Reach<'_>) -> SkillAudit {
    let mut all = SkillAudit { files: readings.len(), ..SkillAudit::default() };
    for (&path, read) in readings {
        all.has_read_error |= read.has_read_error;
        let is_aside = reach.unreached.contains(path);
        // The same line twice is two findings, so that a copy of a reviewed one is still new.
        let mut copies = BTreeMap::<_, usize>::new();
        for found in &read.found {
            let copy = copies.entry((found.rule, found.code)).or_default();
            *copy += 1;
            let severity = match found.rule {
                rule if rule.row().needs_consent && read.is_script && reach.asks_before(path) => continue,
                // In a test that is run, such a phrase is still its data.
                AuditRule::OverridesInstructions if read.is_script && reach::is_aside(path) => {
                    found.severity.min(Severity::Low)
                }
                _ if !is_aside => found.severity,
                // These say that the file is not what it seems, or that the host runs it.
                AuditRule::NotInspected | AuditRule::RunsOnActivation => found.severity,
                AuditRule::SecretInFile | AuditRule::HidesFromUser | AuditRule::OverridesInstructions => {
                    found.severity.min(Severity::Low)
                }
                rule if rule.row().is_slip => Severity::Info,
                _ if reach.runs_tests && read.is_script => found.severity,
                _ => found.severity.milder().milder(),
            };
            let is_shown = severity > Severity::Medium && reach.only_shows(found, path, read);
            let severity = if is_shown { Severity::Medium } else { severity };
            let code = format!("{} {copy}", found.code);
            let finding = found.rule.finding(found.rated, name, (path, found.line), found.message.clone(), &code);
            all.findings.push(Finding { severity, excerpt: found.excerpt.clone(), ..finding });
        }
        let least = if path.as_str().eq_ignore_ascii_case(SKILL_MD) { Setting::Example } else { Setting::Script };
        for (need, (line, _)) in read.needs.iter().filter(|(_, (_, setting))| *setting >= least && !is_aside) {
            if all.needs.get(need).is_none_or(|(first, _)| is_page(first) && !is_page(path)) {
                all.needs.insert(need.clone(), (path.clone(), *line));
            }
        }
        all.dependencies.extend(read.dependencies.iter().cloned());
    }
    all
}

impl AuditRule {
    /// `code` is what must change for a baseline to stop silencing it.
    pub fn finding(
        self,
        severity: Severity,
        skill: &str,
        (file, line): (&RelPath, usize),
        message: String,
        code: &str,
    ) -> Finding {
        let row = self.row();
        // Baselines hold these, so what goes into one can never change.
        let digest = Digest::of(format!("{}\0{severity}\0{file}\0{code}", row.id));
        Finding {
            rule: row.id,
            severity,
            skill: skill.to_owned(),
            file: file.clone(),
            line,
            cwe: row.cwe.to_owned(),
            message,
            excerpt: String::new(),
            fix: row.fix.to_owned(),
            fingerprint: format!("{digest:.24}"),
            flaw: None,
        }
    }
}
