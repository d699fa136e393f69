//! How a run has ended, or why it never began, and what the loop learns of that.

use serde::Serialize;
use skillhold_evolve::EventKind;
use skillhold_install::Mutation;
use skillhold_model::text::some_of;
use skillhold_model::{Error, RelPath, SkillName};
use skillhold_sandbox::{Captured, ExceededLimit, JobExit, Unrunnable};

use super::{Prepared, RunOptions};
use crate::background::BackgroundRun;
use crate::permits::{ExplainedDecision, Refusal};

/// A shell's code for a command that it cannot find.
const NO_SUCH_COMMAND: u8 = 127;
/// For a script that reports success, and was kept from doing its work.
const INCOMPLETE: u8 = 125;
/// What shells and interpreters say of a program or a module that is not there: before its name, and after.
const ABSENCES: [(&str, &str); 5] = [
    (": ", ": command not found"),
    (": ", ": not found"),
    ("No module named '", "'"),
    ("Cannot find module '", "'"),
    ("Cannot find package '", "'"),
];

#[derive(Debug, Serialize)]
pub struct RunReport {
    pub name: SkillName,
    pub script: RelPath,
    /// The script's own, unless that is zero though it is `incomplete`.
    pub exit_code: u8,
    /// Whether the sandbox has kept a part of its work from taking effect.
    pub incomplete: bool,
    #[serde(skip)]
    was_cut_short: bool,
    /// The limit that ended it.
    pub limit: Option<ExceededLimit>,
    pub sandboxed: bool,
    /// What it had, but for the variables that every script gets.
    pub allowed: Vec<String>,
    /// What it asked for, reached for or seems to need, and did not get.
    pub withheld: Vec<ExplainedDecision>,
    /// What else it did not have.
    pub closed: Vec<String>,
    /// What was applied from its private layer, and the id by which `log` shows that.
    pub changes: Vec<Mutation>,
    pub operation: Option<i64>,
    /// The paths that it wrote or tried to write, and that are as they were.
    pub unwritten: Vec<String>,
    /// What it has left running.
    pub background: Option<BackgroundRun>,
    pub notes: Vec<String>,
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
}

/// Why a script was not started.
#[derive(Debug, derive_more::From)]
pub(super) enum Unstarted {
    Refused(Box<Refusal>),
    Unrunnable(Unrunnable),
    #[from]
    Failed(Error),
}

impl RunReport {
    pub(super) fn of(prepared: &Prepared, ended: &JobExit, captured: Captured, sandboxed: bool) -> Self {
        let Prepared { skill, script, claims, .. } = prepared;
        let allowed = claims.all.iter().filter(|(_, claim)| claim.decision.allows() && (sandboxed || claim.is_asked));
        Self {
            name: skill.name.clone(),
            script: script.clone(),
            exit_code: ended.code,
            incomplete: false,
            was_cut_short: ended.was_cut_short,
            limit: ended.excess,
            sandboxed,
            allowed: allowed.map(|(permission, _)| permission.to_string()).collect(),
            withheld: Vec::new(),
            closed: Vec::new(),
            changes: Vec::new(),
            operation: None,
            unwritten: Vec::new(),
            background: None,
            notes: Vec::new(),
            stdout: captured.stdout,
            stderr: captured.stderr,
            truncated: captured.truncated,
        }
    }

    pub(super) fn mark_incomplete(&mut self) {
        self.incomplete = true;
        if self.exit_code == 0 {
            self.exit_code = INCOMPLETE;
        }
    }

    /// What lasts of the run, and how to end that.
    pub fn effects(&self) -> Vec<String> {
        let undo = if self.operation.is_some() { "; `skillhold undo` takes that back" } else { "" };
        let paths = some_of(self.changes.iter().map(|change| &change.path), 4);
        let changed = (!self.changes.is_empty()).then(|| format!("changed {paths}{undo}"));
        let running = |left: &BackgroundRun| {
            format!("left running: {}; `skillhold run --stop {}` ends that", left.summary(), self.name)
        };
        changed.into_iter().chain(self.background.as_ref().map(running)).collect()
    }

    /// One command for all that was withheld and can be granted.
    pub fn grant_command(&self) -> Option<String> {
        let permissions = self.withheld.iter().filter(|one| one.grant.is_some()).map(|one| one.permission.as_str());
        let words = shlex::try_join(permissions).ok().filter(|words| !words.is_empty())?;
        Some(format!("skillhold permit grant {} {words}", self.name))
    }

    pub fn ending(&self) -> String {
        match self.limit {
            None if self.was_cut_short => format!("{} was ended, since it could not write", self.script),
            None if self.incomplete && self.exit_code == INCOMPLETE => {
                format!("{} exited with 0, but its work has not taken effect", self.script)
            }
            None => format!("{} exited with {}", self.script, self.exit_code),
            Some(ExceededLimit::Time) => format!("{} was ended, since it ran out of time", self.script),
            Some(ExceededLimit::Memory) => format!("{} was ended, since it took too much memory", self.script),
            Some(ExceededLimit::Processes) => format!("{} was ended, since it started too many processes", self.script),
        }
    }

    /// A run that failed for want of a permission is a denial, and no fault of the script.
    pub(super) fn kind(&self) -> EventKind {
        let skill = self.name.clone();
        let script = self.script.to_string();
        let lacks = match (self.exit_code, self.withheld.first()) {
            (0, _) => None,
            (_, Some(ruling)) => {
                return EventKind::Denial { skill: Some(skill), permission: ruling.permission.clone() };
            }
            (code, None) => lacking(&self.stderr).or_else(|| (code == NO_SUCH_COMMAND).then(|| "a program".into())),
        };
        EventKind::Run { skill, script, exit_code: Some(self.exit_code), lacks }
    }
}

/// The program or module that a failed script's errors say is missing.
fn lacking(errors: &str) -> Option<String> {
    let named = |line: &str| {
        let name =
            ABSENCES.iter().find_map(|(before, after)| Some(line.rsplit_once(after)?.0.rsplit_once(before)?.1))?;
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@') && name.len() < 64;
        (is_name && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+@/".contains(c))).then(|| name.to_owned())
    };
    errors.lines().rev().take(30).find_map(named)
}

impl Unstarted {
    /// `None` where the cause says nothing of the skill.
    pub(super) fn kind(&self, run: &RunOptions) -> Option<EventKind> {
        let skill = SkillName::from_words(&run.name).ok()?;
        match self {
            Self::Refused(refusal) => {
                Some(EventKind::Denial { skill: Some(skill), permission: refusal.permission.to_string() })
            }
            Self::Unrunnable(Unrunnable { lacks: lacks @ Some(_), .. }) => {
                Some(EventKind::Run { skill, script: run.script.clone(), exit_code: None, lacks: lacks.clone() })
            }
            Self::Unrunnable(_) | Self::Failed(_) => None,
        }
    }
}

impl From<Unstarted> for Error {
    fn from(unstarted: Unstarted) -> Self {
        match unstarted {
            Unstarted::Refused(refusal) => refusal.error,
            Unstarted::Unrunnable(Unrunnable { error, .. }) | Unstarted::Failed(error) => error,
        }
    }
}
