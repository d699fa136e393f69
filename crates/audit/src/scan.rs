//! What has been noticed in one file so far, and where in it the reading is.

use std::collections::BTreeMap;

use serde::Serialize;
use skillhold_model::RelPath;
use skillhold_model::risk::{Ecosystem, Severity};

use crate::AuditRule;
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
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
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
    pub severity: Severity,
    pub last_line: usize,
    pub message: String,
    /// What it rests on besides its own lines, such as a URL that another line gave.
    pub evidence: String,
}

/// A package that a file asks for.
#[derive(Debug, Clone, Serialize)]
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
    /// What has been written to each file, by the file's name.
    pub files: BTreeMap<String, Value>,
    /// By line, rule and, where a line may have several, a number.
    pub notices: BTreeMap<(usize, AuditRule, usize), Notice>,
    /// Each with the first line that has it, and the surest setting.
    pub needs: BTreeMap<Need, (usize, Setting)>,
    pub dependencies: Vec<Dependency>,
}

impl ScanState {
    pub(crate) fn look_at(&mut self, (first, last): LineRange) {
        if self.nesting == 0 {
            self.at = (self.offset + first, self.offset + last);
        }
    }

    /// Goes on to other code, which starts on the file's line `line`.
    pub(crate) fn turn_to(&mut self, setting: Setting, line: usize) {
        self.setting = setting;
        self.offset = line.saturating_sub(1);
        self.at = (line, line);
    }

    pub(crate) fn flag(&mut self, rule: AuditRule, message: impl Into<String>) {
        self.flag_as(rule, rule.row().severity, message, "");
    }

    /// Reports something that the audit could not read.
    pub(crate) fn skipped(&mut self, severity: Severity, message: impl Into<String>) {
        self.flag_as(AuditRule::NotInspected, severity, message, "");
    }

    /// A line has one finding of a rule, the gravest. But each command that a host runs has its own.
    pub(crate) fn flag_as(&mut self, rule: AuditRule, severity: Severity, message: impl Into<String>, evidence: &str) {
        let severity = match self.setting {
            Setting::Prose | Setting::Mention if rule.row().is_slip => return,
            Setting::Example if rule.row().is_slip => severity.milder(),
            _ => severity,
        };
        let number = if rule == AuditRule::RunsOnActivation { self.notices.len() } else { 0 };
        let key = (self.at.0, rule, number);
        if self.notices.get(&key).is_none_or(|known| known.severity < severity) {
            let notice =
                Notice { severity, last_line: self.at.1, message: message.into(), evidence: evidence.to_owned() };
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
