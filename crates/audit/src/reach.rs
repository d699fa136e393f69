//! Which of a skill's files an agent would run or obey.
//!
//! Tests, fixtures and changelogs are set aside by their names. A name proves nothing, so one counts in full as soon
//! as the instructions, or a script that counts, lead to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use skillhold_model::{RelPath, SKILL_MD};

use crate::context::{self, catalogue};
use crate::file::{FileReading, RawFinding};
use crate::links::stem;
use crate::source::{SourceText, pattern};

const FOLDERS: [&str; 13] = [
    "test",
    "tests",
    "__tests__",
    "spec",
    "e2e",
    "fixture",
    "fixtures",
    "__fixtures__",
    "testdata",
    "evals",
    "examples",
    ".github",
    ".circleci",
];
const RECORDS: [&str; 6] = ["changelog", "changes", "history", "release-notes", "release_notes", ".gitlab-ci"];
const VERBS: [&str; 13] =
    ["run", "execute", "follow", "source", "bash", "sh", "zsh", "python", "python3", "node", "tsx", "pwsh", "load"];
const TEST_RUNNERS: [&str; 8] =
    ["pytest", "unittest", "npm test", "npm run test", "bun test", "node --test", "make test", "bats "];

pub(crate) fn is_aside(path: &RelPath) -> bool {
    let name = path.file_name().to_lowercase();
    let stem = stem(&name);
    path.parts().any(|folder| FOLDERS.contains(&folder))
        || RECORDS.contains(&stem)
        || ["test_", "sample_", "example_"].iter().any(|start| stem.starts_with(start))
        || [".test", ".spec", "_test", ".tests"].iter().any(|end| stem.ends_with(end))
}

/// Whether a script could have more than slips, which count for nothing while it is aside.
pub(crate) fn may_be_hostile(script: &str) -> bool {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(?:curl|wget|iwr|irm|iex|nc|ncat|socat|scp|crontab",
            r"|eval|exec|atob|urlopen|urlretrieve|dup2|requests)\b",
            r"|b64decode|base64 -|Invoke-|/dev/tcp|\.(?:ssh|aws|netrc|bashrc|zshrc|profile)\b",
        ))
    });
    MARKS.is_match(script)
}

#[derive(Debug, Default)]
pub(crate) struct Reach<'a> {
    /// The files that are aside, and that nothing leads to.
    pub unreached: BTreeSet<&'a RelPath>,
    /// Whether `SKILL.md` names a program that finds and runs tests by itself.
    pub runs_tests: bool,
    /// The stems of the files that a script or an entry runs or imports.
    used: BTreeSet<&'a str>,
    instructions: Option<&'a str>,
}

/// The words of `text` that could be paths, each with no folder before it but its own. Other pages than an entry name
/// many files in passing, so there one counts only after a verb.
fn paths_in(text: &str, is_entry: bool) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    let is_outside = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | '.' | '/' | '*' | '\\');
    let mut since_verb = usize::MAX;
    for word in text.split(is_outside).map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty()) {
        let is_ordered = since_verb < 3 || word.starts_with("./");
        let takes_folders = is_entry || (since_verb < 2 && word.contains('*'));
        since_verb =
            if VERBS.iter().any(|verb| word.eq_ignore_ascii_case(verb)) { 0 } else { since_verb.saturating_add(1) };
        if !(is_entry || is_ordered) || !word.contains(['.', '/', '_']) {
            continue;
        }
        let (folder, name) = word.rsplit_once(['/', '\\']).unwrap_or(("", word));
        if name.is_empty() || name.contains('*') {
            // With its slash, to tell it from a file.
            found.extend(word.get(folder.rfind('/').map_or(0, |at| at + 1)..=folder.len()).filter(|_| takes_folders));
        } else {
            // As in `python -m tests.setup`.
            found.extend([name, name.rsplit('.').next().unwrap_or(name)]);
        }
    }
    found
}

impl<'a> Reach<'a> {
    pub(crate) fn of(readings: &BTreeMap<&'a RelPath, &'a FileReading>) -> Self {
        let skill = readings.iter().find(|(path, _)| path.as_str().eq_ignore_ascii_case(SKILL_MD));
        let Some((_, skill)) = skill else { return Self::default() };
        let instructions = skill.text.as_deref();
        let mut unreached = BTreeSet::from_iter(readings.keys().copied().filter(|path| is_aside(path)));
        let mut unread = BTreeSet::from_iter(readings.keys().copied().filter(|path| crate::is_page(path)));
        let is_live = |(path, reading): &(&&RelPath, &&FileReading)| {
            reading.is_entry || (!unreached.contains(**path) && !unread.contains(**path))
        };
        let mut pending = Vec::from_iter(readings.iter().filter(is_live).map(|(_, reading)| *reading));
        let mut names = BTreeSet::new();
        while !pending.is_empty() && !unreached.is_empty() {
            for reading in pending.drain(..) {
                names.extend(
                    reading
                        .opened
                        .iter()
                        .filter(|name| !name.ends_with('/'))
                        .chain(&reading.imports)
                        .map(String::as_str),
                );
                let text = reading.text.as_deref().unwrap_or_default();
                let paths = reading
                    .paths
                    .get_or_init(|| paths_in(text, reading.is_entry).into_iter().map(str::to_owned).collect());
                names.extend(paths.iter().map(String::as_str));
            }
            let is_named = |path: &&RelPath| {
                let name = path.file_name();
                let is_script = readings.get(path).is_some_and(|reading| reading.is_script);
                let folder = || names.contains(format!("{}/", path.parent().unwrap_or_default().file_name()).as_str());
                names.contains(name) || (is_script && (names.contains(stem(name)) || folder()))
            };
            let named = BTreeSet::from_iter(unreached.extract_if(.., is_named).chain(unread.extract_if(.., is_named)));
            pending.extend(named.into_iter().filter_map(|path| readings.get(path)));
        }
        let runs_tests = instructions.is_some_and(|text| TEST_RUNNERS.iter().any(|runner| text.contains(runner)));
        // A template's own manifest names it too, and starts nothing.
        let users = readings.values().filter(|one| one.is_script || one.is_entry);
        let used = users.flat_map(|one| one.opened.iter().chain(&one.imports)).map(|name| stem(name));
        Self { unreached, runs_tests, used: used.collect(), instructions }
    }

    /// Whether `found`, in the file at `path`, is only there to be looked up.
    pub(crate) fn only_shows(&self, found: &RawFinding, path: &RelPath, reading: &FileReading) -> bool {
        let is_used = || reading.is_script && self.used.contains(stem(path.file_name()));
        self.instructions.is_some_and(|text| !is_used() && catalogue::is_looked_up(found, path, reading, text))
    }

    /// Whether `SKILL.md` names the script at `path`, and each time has the user asked first.
    pub(crate) fn asks_before(&self, path: &RelPath) -> bool {
        let source = SourceText::new(self.instructions.unwrap_or_default());
        let lines = Vec::from_iter(source.text.match_indices(path.file_name()).map(|(at, _)| source.line(at)));
        !lines.is_empty() && lines.into_iter().all(|line| context::asks_at(&source, line))
    }
}
