//! What has been noticed in one file so far, and where in it the reading is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillhold_model::RelPath;
use skillhold_model::risk::{Ecosystem, Severity};

use crate::AuditRule;
use crate::code::Program;
use crate::links::Library;
use crate::value::Value;

/// The first and the last line of something, from 1.
pub(crate) type LineRange = (usize, usize);

/// How surely the text that is being read is code that will run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Setting {
    /// What looks like a command, in the middle of a sentence.
    Prose,
    /// A command between backticks, or on a line of a file that is not parsed.
    Mention,
    /// A code block.
    Example,
    #[default]
    Script,
}

/// Something that code reaches for, outside its own folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Need {
    Host(String),
    Variable(String),
    /// It starts with `~/`.
    HomePath(String),
    ProjectSecrets,
    Writing,
}

#[derive(Debug, Clone)]
pub(crate) struct Notice {
    /// Before its context is weighed. Fingerprints hold this one.
    pub severity: Severity,
    /// What it would be in a script.
    pub in_full: Severity,
    /// The most that it counts for. Unlike `severity`, this is in no fingerprint.
    pub ceiling: Severity,
    pub setting: Setting,
    /// How the command or the phrase starts, where it is part of a line.
    pub quoted: String,
    /// Whether it is in a function of another file, and is placed at the call.
    pub is_borrowed: bool,
    pub last_line: usize,
    pub message: String,
    /// What it rests on besides its own lines, such as a URL that another line gave.
    pub evidence: String,
}

/// A package that a file asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dependency {
    pub ecosystem: Ecosystem,
    pub name: String,
    /// As pip or npm spells it. Empty for whatever is newest.
    pub requirement: String,
    pub file: RelPath,
    pub line: usize,
}

#[derive(Debug, Default)]
pub(crate) struct ScanState {
    pub file: RelPath,
    pub setting: Setting,
    /// How many lines of the file come before the code that is being read.
    pub offset: usize,
    pub at: LineRange,
    /// How many strings deep that code is. What is found in a string is placed where the string is run.
    pub nesting: usize,
    /// How deep the reading has recursed, over all of those.
    pub depth: usize,
    /// How many calls deep in other files' code it is. What is found there is placed at the call.
    pub borrowing: usize,
    /// How the command or the phrase that is being read starts, where it is part of a line.
    pub quoted: String,
    /// The variables that may leave the gaps of the string that is being read empty.
    pub unset_in_string: Option<Arc<str>>,
    /// The folder that the code has changed to.
    pub folder: Option<Value>,
    /// What has been written to each file, by the file's name, and unpacked into each folder, by its name and a `/`.
    pub files: BTreeMap<String, Value>,
    /// The downloads whose digests have been compared, by their origins.
    pub verified: BTreeSet<String>,
    /// The keys of `files` that it has looked for, to read or to run.
    pub opened: BTreeSet<String>,
    /// The modules that it imports or sources, with no folder and no extension.
    pub imports: BTreeSet<String>,
    /// Those of them that are files of the skill.
    pub libraries: BTreeMap<String, Library>,
    /// The script as it has been parsed, by this reading or by one before it.
    pub program: Option<Arc<Program>>,
    /// By line, rule and, where a line may have several, a number.
    pub notices: BTreeMap<(usize, AuditRule, usize), Notice>,
    /// Each with the first line that has it, and the surest setting.
    pub needs: BTreeMap<Need, (usize, Setting)>,
    pub dependencies: Vec<Dependency>,
}

/// The notices of a file, set aside while it loads another.
pub(crate) struct Loading(BTreeMap<(usize, AuditRule, usize), Notice>);

impl ScanState {
    pub(crate) fn look_at(&mut self, (first, last): LineRange) {
        if self.nesting == 0 && self.borrowing == 0 {
            self.at = (self.offset + first, self.offset + last);
        }
    }

    /// Goes on to other code, which starts on the file's line `line`.
    pub(crate) fn turn_to(&mut self, setting: Setting, line: usize) {
        self.setting = setting;
        self.offset = line.saturating_sub(1);
        self.at = (line, line);
        self.quoted.clear();
        // Lines that are read one by one may follow a `cd`.
        self.folder.take_if(|_| setting > Setting::Mention);
    }

    /// Runs the top level of another file. What that has by itself is reported when it is read by itself.
    pub(crate) fn start_loading(&mut self) -> Loading {
        self.borrowing += 1;
        Loading(std::mem::take(&mut self.notices))
    }

    pub(crate) fn finish_loading(&mut self, loading: Loading) {
        self.borrowing -= 1;
        self.notices = loading.0;
    }

    pub(crate) fn flag(&mut self, rule: AuditRule, message: impl Into<String>) {
        self.flag_as(rule, rule.row().severity, message, "");
    }

    /// Reports something that the audit could not read.
    pub(crate) fn skipped(&mut self, severity: Severity, message: impl Into<String>) {
        self.flag_as(AuditRule::NotInspected, severity, message, "");
    }

    pub(crate) fn flag_as(&mut self, rule: AuditRule, severity: Severity, message: impl Into<String>, evidence: &str) {
        self.flag_at_most(rule, (severity, Severity::Critical), message, evidence);
    }

    /// A line has one finding of a rule, the gravest. But each command that a host runs has its own.
    pub(crate) fn flag_at_most(
        &mut self,
        rule: AuditRule,
        (severity, ceiling): (Severity, Severity),
        message: impl Into<String>,
        evidence: &str,
    ) {
        let in_full = severity;
        let severity = match self.setting {
            Setting::Script => severity,
            _ if !rule.row().is_slip => severity,
            Setting::Prose | Setting::Mention if !rule.row().is_order => return,
            _ => severity.milder(),
        };
        let number = if rule == AuditRule::RunsOnActivation { self.notices.len() } else { 0 };
        let key = (self.at.0, rule, number);
        if self.notices.get(&key).is_none_or(|known| {
            (known.severity, known.ceiling) < (severity, ceiling)
                || (rule.row().is_order && known.severity == severity && known.setting < self.setting)
        }) {
            let notice = Notice {
                severity,
                in_full,
                ceiling,
                setting: self.setting,
                quoted: self.quoted.clone(),
                is_borrowed: self.borrowing > 0,
                last_line: self.at.1,
                message: message.into(),
                evidence: evidence.to_owned(),
            };
            self.notices.insert(key, notice);
        }
    }

    pub(crate) fn need(&mut self, need: Need) {
        let (line, setting) = self.needs.entry(need).or_insert((self.at.0, self.setting));
        if *setting < self.setting {
            *line = self.at.0;
            *setting = self.setting;
        }
    }

    /// In a sentence, the words after `pip install` are packages only if they have versions.
    pub(crate) fn depend(&mut self, ecosystem: Ecosystem, name: &str, requirement: &str) {
        if self.setting > Setting::Prose || !requirement.is_empty() {
            let requirement = requirement.to_owned();
            let file = self.file.clone();
            self.dependencies.push(Dependency { ecosystem, name: name.to_owned(), requirement, file, line: self.at.0 });
        }
    }
}
