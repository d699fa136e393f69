//! How a use case tells and asks, without knowing whom.

use std::collections::BTreeMap;

use serde::Serialize;
use skillhold_evolve::{HypothesisReport, RevisionDiff, RevisionEntry, TeachingPlan};
use skillhold_install::{Plan, Progress, ScopeKind};
use skillhold_model::{RelPath, Result, SkillName};
use skillhold_permit::Term;

use super::consent::{ConsentAnswer, ConsentQuestion};

/// The person or program that a use case works for.
pub trait Ui: Progress {
    /// Whether there is a person to ask.
    fn is_interactive(&self) -> bool;
    /// Whether [`Self::confirm`] can be answered. If not by a person, an answer counts only where `--yes` would.
    fn can_confirm(&self) -> bool {
        self.is_interactive()
    }
    /// Whether that person is at this program's terminal, where git can ask for a password.
    fn has_terminal(&self) -> bool {
        self.is_interactive()
    }
    /// That person's name, if they are not this machine's user.
    fn person(&self) -> Option<&str> {
        None
    }
    /// Something that the user should know, whatever the command goes on to do.
    fn notice(&self, message: &str);
    /// Called with every plan, before any question and any write.
    fn present(&self, plan: &Plan);
    /// Called before any request is made to the user's model.
    fn present_cost(&self, cost: &LiveCost);
    fn confirm(&self, question: &str) -> Result<bool>;
    /// Asks whether a script that is about to start may have what it asks for.
    fn consent(&self, question: &ConsentQuestion) -> Result<ConsentAnswer>;
    /// Asks whether to give a grant, in this project or for the user in all.
    fn confirm_grant(&self, question: &ConsentQuestion, term: Term, reach: ScopeKind) -> Result<bool>;
    /// Called before a person is asked to decide on a hypothesis.
    fn present_hypothesis(&self, _: &HypothesisReport) {}
    /// Called with all of a revision, before it is shared.
    fn present_entries(&self, _: &[RevisionEntry]) {}
    /// Called with the examples that are to be taught or forgotten, before any question.
    fn present_teaching(&self, _: &TeachingPlan) {}
    /// What an undo or a redo of a teaching changes.
    fn present_rewound(&self, _: &RevisionDiff) {}
    /// The indexes of the skills that the person chooses.
    fn pick(&self, skills: &[OfferedSkill]) -> Result<Vec<usize>>;
}

/// Nobody: for work that runs behind a host, where there is no one to tell or to ask.
#[derive(Debug)]
pub struct Unattended;

impl Progress for Unattended {
    fn working(&self, _: &str) {}
    fn waiting_for(&self, _: &str) {}
}

impl Ui for Unattended {
    fn is_interactive(&self) -> bool {
        false
    }
    fn notice(&self, _: &str) {}
    fn present(&self, _: &Plan) {}
    fn present_cost(&self, _: &LiveCost) {}
    fn confirm(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
    fn consent(&self, _: &ConsentQuestion) -> Result<ConsentAnswer> {
        Ok(ConsentAnswer::No)
    }
    fn confirm_grant(&self, _: &ConsentQuestion, _: Term, _: ScopeKind) -> Result<bool> {
        Ok(false)
    }
    fn pick(&self, _: &[OfferedSkill]) -> Result<Vec<usize>> {
        Ok(Vec::new())
    }
}

#[derive(Debug, Serialize)]
pub struct OfferedSkill {
    pub name: SkillName,
    pub description: String,
    pub path: RelPath,
}

#[derive(Debug, Default, Serialize)]
pub struct LiveCost {
    pub prompts: usize,
    /// A fitting request takes two: one to load the skill, and one to answer.
    pub requests: usize,
    /// If every model calls tools until it is stopped.
    pub most_requests: usize,
    /// The usual requests of each host, or of each endpoint by its URL.
    pub by_host: BTreeMap<String, usize>,
    /// An estimate for the prompts and the replies, where their size is known. A host adds a prompt of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<usize>,
}
