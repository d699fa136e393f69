//! What the user agrees to: a plan, or the permissions of a script that is about to start.

use skillhold_model::text::{clipped, one_line};
use skillhold_model::{Digest, SkillName};
use skillhold_permit::Term;

const MOST_SHOWN_CHARS: usize = 300;

/// What a person is asked before a script starts, or before its changes are applied.
#[derive(Debug, Clone, PartialEq)]
pub struct ConsentQuestion {
    pub skill: SkillName,
    pub digest: Digest,
    pub source: String,
    pub is_edited: bool,
    /// The script and all its arguments, so that an answer is to these alone.
    pub command: String,
    /// Each permission, with what it means.
    pub permissions: Vec<(String, String)>,
    /// What the script has done to its private layer, if it has run already.
    pub changes: Vec<String>,
    /// Whether the policy lets an approval be kept as a grant.
    pub can_keep: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ConsentAnswer {
    No,
    Yes(Term),
}

impl ConsentAnswer {
    /// Each answer by its name, the safest first. Only the first two keep nothing.
    pub const ALL: [(&str, Self); 4] = [
        ("no", Self::No),
        ("once", Self::Yes(Term::Once)),
        ("hour", Self::Yes(Term::For(jiff::SignedDuration::from_hours(1)))),
        ("always", Self::Yes(Term::Lasting)),
    ];
}

impl ConsentQuestion {
    pub fn answers(&self) -> impl Iterator<Item = (&'static str, ConsentAnswer)> {
        ConsentAnswer::ALL.into_iter().take(if self.can_keep { usize::MAX } else { 2 })
    }

    pub fn who(&self) -> String {
        format!("{} (from {}{})", self.skill, self.source, if self.is_edited { ", and edited since" } else { "" })
    }

    pub fn heading(&self) -> String {
        let command = clipped(&one_line(&self.command), MOST_SHOWN_CHARS);
        if !self.changes.is_empty() {
            return format!("The skill {} has run `{command}`. Its changes are not in the project yet", self.who());
        }
        format!("The skill {} is about to run `{command}`. This is asked for it", self.who())
    }
}

/// What the user said in advance about the plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// Nothing: ask, if there is a person to ask.
    Ask,
    Yes,
    /// Only the plan with this digest.
    Digest(Digest),
    DryRun,
}
