//! `check`: checks each skill of a tree against the agentskills.io specification, and to what hosts do.

mod frontmatter;
mod references;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use skillhold_model::capability::{BundleManifest, bundle_folders};
use skillhold_model::portable::{name_problems, reserved};
use skillhold_model::trigger_tests::TriggerTests;
use skillhold_model::{Code, Digest, RelPath, Result, SKILL_MD, SkillFile, SkillPart, limits};
use skillhold_store::File;

use crate::finding::FileLine;
use crate::tree::Leaf;
use crate::{CheckFinding, CheckRule, CheckSeverity, FileEdits, FileTree, bundle, collisions, signature};

/// The specification's advice.
const MOST_BODY_LINES: usize = 500;

/// What a check needs to know of hosts.
pub trait HostRules: Sync {
    /// What they will do to the skill of a name, and over which part of it. Those of one part come together.
    fn mistreatment(&self, name: &str, skill: &SkillFile) -> Vec<(SkillPart, String)>;

    /// How they take a key of the frontmatter that the specification does not have.
    fn support(&self, key: &str) -> KeySupport;
}

#[derive(Debug)]
pub enum KeySupport {
    /// No host defines it.
    Unknown,
    /// These hosts define it, and the skill is not said to be for one of them.
    Elsewhere(Vec<&'static str>),
    /// A host that the skill is for defines it. These others that it is for do not.
    Defined { lacking: Vec<&'static str> },
}

#[derive(Debug, Default)]
pub struct TreeReport {
    pub skills: usize,
    pub bundles: usize,
    pub findings: Vec<CheckFinding>,
    /// What fixes the fixable findings.
    pub fixes: FileEdits,
}

/// One skill, while it is being checked.
struct CheckedSkill<'a> {
    tree: &'a FileTree,
    folder: RelPath,
    /// Its `SKILL.md`, in whatever letter case.
    path: &'a RelPath,
    leaf: &'a Leaf,
    /// The folders of all skills in the tree.
    skills: &'a BTreeSet<RelPath>,
    /// What these rules find is not fixed.
    allowed: &'a [CheckRule],
    findings: Vec<CheckFinding>,
    fixes: FileEdits,
}

/// What is compared between skills.
struct Likeness<'a> {
    file: &'a str,
    name: (String, usize),
    description: (String, usize),
    digest: Digest,
}

/// Checks every skill and bundle in `tree`, whose own folder is called `title`.
pub fn check(tree: &FileTree, title: &str, hosts: &dyn HostRules, allowed: &[CheckRule]) -> TreeReport {
    let entries = entries(tree);
    let skills: BTreeSet<RelPath> = entries.keys().cloned().collect();
    let checked = entries.into_par_iter().filter_map(|(folder, (path, leaf))| {
        let (findings, fixes) = Default::default();
        let mut subject = CheckedSkill { tree, folder, path, leaf, skills: &skills, allowed, findings, fixes };
        let likeness = match subject.check(title, hosts) {
            Ok(likeness) => Some(likeness),
            // Beside real skills, a `skill.md` that does not read as one is just a document.
            Err(_) if path.file_name() != SKILL_MD && skills.len() > 1 => return None,
            Err(error) => {
                let hint = "fix the frontmatter at this line";
                subject.findings.push(CheckRule::Unreadable.of(path.as_str(), error, hint));
                None
            }
        };
        if !subject.fixes.is_empty() && tree.has(&subject.inner(signature::FILE)) {
            let fixable = subject.findings.iter_mut().filter(|finding| finding.fixable);
            fixable.for_each(|finding| finding.hint += ", and then sign the skill again");
        }
        Some((subject.findings, subject.fixes, likeness))
    });
    let mut all = TreeReport::default();
    let mut likenesses = Vec::new();
    for (findings, fixes, likeness) in checked.collect::<Vec<_>>() {
        all.skills += 1;
        all.findings.extend(findings);
        all.fixes.extend(fixes);
        likenesses.extend(likeness);
    }
    all.findings.extend(rivals(&likenesses));
    for (path, error) in &tree.faults {
        let is_in_skill = path.ancestors().any(|folder| skills.contains(folder));
        all.findings.push(match error.code {
            Code::NotFound => CheckRule::DeadLink
                .of(path.as_str(), error.clone(), "restore what it led to, or delete it")
                .only(if is_in_skill { CheckSeverity::Error } else { CheckSeverity::Note }),
            _ => CheckRule::Unreadable.of(path.as_str(), error.clone(), "make it readable, or move it out of the tree"),
        });
    }
    for folder in bundles(tree) {
        all.bundles += 1;
        let findings = bundle::check(tree.subtree(&folder)).findings;
        all.findings.extend(findings.into_iter().map(|finding| finding.under(folder.as_str())));
    }
    all.findings.sort();
    all
}

/// The `SKILL.md` of each folder that has one. A folder that links lead to as well counts once.
fn entries(tree: &FileTree) -> BTreeMap<RelPath, (&RelPath, &Leaf)> {
    let mut found = Vec::from_iter(tree.under("").filter(|(path, _)| path.file_name().eq_ignore_ascii_case(SKILL_MD)));
    found.sort_by_key(|(path, leaf)| (leaf.is_behind_link, path.file_name() != SKILL_MD));
    let mut entries = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for (path, leaf) in found {
        let folder = path.parent().unwrap_or_default();
        let place = tree.root.clone().unwrap_or_default().join(&folder);
        if seen.insert(if leaf.is_behind_link {
            skillhold_os::files::canonicalize(&place).unwrap_or(place)
        } else {
            place
        }) {
            entries.insert(folder, (path, leaf));
        }
    }
    entries
}

/// The folders that are bundles. One that only a link leads to is checked where it is.
pub fn bundles(tree: &FileTree) -> Vec<RelPath> {
    let files = tree.under("").filter(|(_, leaf)| !leaf.is_behind_link).map(|(path, _)| path);
    bundle_folders(files, &RelPath::default(), |cards| tree.has(cards.as_str()))
}

impl<'a> CheckedSkill<'a> {
    fn check(&mut self, title: &str, hosts: &dyn HostRules) -> Result<Likeness<'a>> {
        let bytes = self.leaf.bytes(limits::SKILL_MD_BYTES)?;
        let mut skill = SkillFile::parse(&bytes)?;
        let file = self.path.as_str();
        let folder = if self.folder.is_root() { title } else { self.folder.file_name() };
        let name = skill.name.clone().unwrap_or_else(|| folder.to_owned());
        let folder = folder.to_owned();
        let line = |key| skill.root.get(key).map_or(1, |node| skill.line_of(node));
        let name_line = line("name");
        let description_line = line("description");

        self.findings.extend(frontmatter::check(file, &skill, &folder, hosts));
        for effects in hosts.mistreatment(&name, &skill).chunk_by(|(a, _), (b, _)| a == b) {
            let line = match effects.first() {
                Some((SkillPart::Name, _)) => name_line,
                Some((SkillPart::Description, _)) => description_line,
                _ => skill.body_line,
            };
            let message = Vec::from_iter(effects.iter().map(|(_, effect)| effect.as_str())).join("; ");
            let hint = "keep within that, if you mean it for this host";
            self.findings.push(CheckRule::Host.at(FileLine(file, line), message, hint));
        }
        self.check_body(&skill);
        self.check_files(&name, &skill);
        let body = self.check_references(&skill);

        let minds = |rule| !self.allowed.contains(&rule);
        // Writing the file anew makes all its repairs.
        let may_rewrite = minds(CheckRule::Frontmatter) || skill.repairs.is_empty();
        let fitting = frontmatter::fitting_name(&skill, &folder)
            .filter(|_| minds(CheckRule::Name) && minds(CheckRule::NameFolder));
        fitting.map(|name| skill.spell_name(&name)).transpose()?;
        let is_repaired = may_rewrite && (!skill.repairs.is_empty() || body.is_some());
        skill.body = body.unwrap_or_else(|| std::mem::take(&mut skill.body));
        let proper =
            if minds(CheckRule::FileName) { self.folder.join(&RelPath::new(SKILL_MD)?) } else { self.path.clone() };
        if is_repaired || *self.path != proper {
            let text = if is_repaired { skill.text().into_bytes() } else { bytes.clone() };
            self.fixes.insert(self.path.clone(), None);
            self.fixes.insert(proper, Some(File { kind: self.leaf.kind, ..File::plain(text) }));
        }
        let name = (name, name_line);
        let description = (skill.description, description_line);
        Ok(Likeness { file, name, description, digest: Digest::of(bytes) })
    }

    fn check_body(&mut self, skill: &SkillFile) {
        let place = FileLine(self.path.as_str(), skill.body_line);
        let lines = skill.body.lines().count();
        if skill.body.trim().is_empty() {
            let closer = FileLine(place.0, place.1.saturating_sub(1).max(1));
            let hint = "write them below the frontmatter";
            self.findings.push(CheckRule::Body.at(closer, "the skill has no instructions", hint));
        } else if lines > MOST_BODY_LINES {
            let message = format!("the body has {lines} lines, all of which the agent reads at each use");
            let hint = format!("keep to {MOST_BODY_LINES}, and move detail to files under references/");
            self.findings.push(CheckRule::Body.at(place, message, hint).only(CheckSeverity::Note));
        }
    }

    /// Its own files: not those of a skill nested in it.
    fn files(&self) -> impl Iterator<Item = (&'a RelPath, &'a Leaf)> {
        let owner = |path: &RelPath| path.ancestors().find_map(|folder| self.skills.get(folder));
        self.tree.under(self.folder.as_str()).filter(move |(path, _)| owner(path) == Some(&self.folder))
    }

    fn inner(&self, path: &str) -> String {
        if self.folder.is_root() { path.to_owned() } else { format!("{}/{path}", self.folder) }
    }

    fn check_files(&mut self, name: &str, skill: &SkillFile) {
        let top = FileLine(self.path.as_str(), 1);
        if self.path.file_name() != SKILL_MD {
            let message = format!("no host loads a file called {}", self.path.file_name());
            self.findings.push(CheckRule::FileName.at(top, message, "rename it to SKILL.md").fixable());
        } else if self.leaf.is_link {
            let hint = "make it a real file, or link the whole folder";
            let message = "Codex drops a skill whose SKILL.md is a link";
            self.findings.push(CheckRule::FileName.at(top, message, hint).warning());
        }
        let inner = Vec::from_iter(self.files().filter_map(|(path, _)| path.relative_to(&self.folder)));
        for problem in name_problems(inner.iter()) {
            let finding =
                CheckRule::Portable.at(FileLine(&self.inner(&problem.path), 1), problem.to_string(), "rename it");
            self.findings.push(finding);
        }
        if let Some(why) = reserved(name) {
            let message = format!("`{name}` {why}, so no folder can be called that on Windows");
            self.findings.push(CheckRule::Portable.at(top, message, "give the skill another name"));
        }
        let (files, bytes) =
            self.files().fold((0_usize, 0), |(files, bytes), (_, leaf)| (files + 1, bytes + leaf.blob.size()));
        let sized = limits::SKILL_FILES.check(files, "the skill").and(limits::SKILL_BYTES.check(bytes, "the skill"));
        self.findings
            .extend(sized.err().map(|error| CheckRule::Size.of(top.0, error, "split it, or move large files out")));

        let read = |file: &str| {
            Some(self.tree.get(&self.inner(file))?.bytes(limits::BUNDLE_BYTES).map_err(|error| error.in_file(file)))
        };
        let faults = [
            (CheckRule::Tests, TriggerTests::of_skill(name, read).err()),
            (CheckRule::Unreadable, BundleManifest::of(skill, read).err()),
        ];
        for (rule, error) in faults.into_iter().filter_map(|(rule, error)| Some((rule, error?))) {
            let file = self.inner(error.file.as_deref().unwrap_or(SKILL_MD));
            self.findings.push(rule.of(&file, error, "fix the file"));
        }
    }
}

/// Skills that fight over one name, or over the same requests.
fn rivals(skills: &[Likeness<'_>]) -> Vec<CheckFinding> {
    let mut findings = Vec::new();
    let mut owners = BTreeMap::new();
    let mut distinct = Vec::new();
    for skill in skills {
        let first: &&Likeness<'_> = owners.entry(skill.name.0.to_lowercase()).or_insert(skill);
        if first.file == skill.file {
            distinct.push(skill);
        } else if first.digest != skill.digest {
            let message = format!("a different skill, {}, is also named `{}`", first.file, skill.name.0);
            let hint = "rename one; a host loads only one, or neither";
            findings.push(CheckRule::SameName.at(FileLine(skill.file, skill.name.1), message, hint));
        }
    }
    let described = distinct
        .iter()
        .map(|Likeness { file, name, description, .. }| (FileLine(file, description.1), &*name.0, &*description.0));
    findings.extend(collisions::among(&Vec::from_iter(described)));
    findings
}
