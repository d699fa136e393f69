//! Whole skills: each distinct file is read once, and its notices become findings of every skill that has it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use skillhold_model::risk::{Finding, Severity};
use skillhold_model::{Digest, RelPath, SKILL_MD};
use skillhold_store::{File, Folder, is_litter};

use crate::plugin::{Plugin, PluginPart};
use crate::scan::Setting;
use crate::{AuditRule, Dependency, Need, file};

#[derive(Debug, Default)]
pub struct SkillAudit {
    pub files: usize,
    pub findings: Vec<Finding>,
    pub dependencies: Vec<Dependency>,
    /// What its scripts and the code blocks of its `SKILL.md` reach for, each where it first does.
    pub needs: BTreeMap<Need, (RelPath, usize)>,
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
pub fn inspect(skills: &[(&str, &Folder)]) -> Vec<SkillAudit> {
    let listed = Vec::from_iter(skills.iter().map(|(_, folder)| files_of(folder)));
    let distinct = BTreeMap::from_iter(listed.iter().flatten().copied());
    // The largest first, so that no thread is left alone with one at the end.
    let mut queue = Vec::from_iter(distinct);
    queue.sort_by_key(|(_, file)| Reverse(file.blob.size()));
    let read: BTreeMap<_, _> =
        queue.into_iter().par_bridge().map(|(key, file)| (key, file::read(key.path, file, key.part))).collect();
    let inspection = |((name, _), files): (&(&str, &Folder), &Vec<(Key<'_>, &File)>)| {
        let mut all = SkillAudit::default();
        for (path, read) in files.iter().filter_map(|(key, _)| Some((key.path, read.get(key)?))) {
            all.files += 1;
            // The same line twice is two findings, so that a copy of a reviewed one is still new.
            let mut copies = BTreeMap::<_, usize>::new();
            for found in &read.found {
                let copy = copies.entry((found.rule, found.code)).or_default();
                *copy += 1;
                let place = (path, found.line);
                let code = format!("{} {copy}", found.code);
                let finding = found.rule.finding(found.severity, name, place, found.message.clone(), &code);
                all.findings.push(Finding { excerpt: found.excerpt.clone(), ..finding });
            }
            let least = if path.as_str().eq_ignore_ascii_case(SKILL_MD) { Setting::Example } else { Setting::Script };
            for (need, (line, _)) in read.needs.iter().filter(|(_, (_, setting))| *setting >= least) {
                all.needs.entry(need.clone()).or_insert_with(|| (path.clone(), *line));
            }
            all.dependencies.extend(read.dependencies.iter().cloned());
        }
        all
    };
    skills.iter().zip(&listed).map(inspection).collect()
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
