//! What a person is asked, and who may answer in their place.

use skillhold_model::text::{clipped, one_line, some_of};
use skillhold_model::{Code, Digest, Result, SkillName};
use skillhold_permit::log::RequestDetail;
use skillhold_permit::{PermissionKind, Subject, Term, Verdict};

use crate::App;

const MOST_SHOWN_CHARS: usize = 300;

/// What a person is asked before a script starts.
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
    /// Whether the policy lets a yes be kept as a grant.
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
        format!("The skill {} is about to run `{command}`. This is asked for it", self.who())
    }
}

impl App<'_> {
    /// Settles the gravest of some open verdicts. Returns the answer, how it came about, and the code of a no.
    pub(super) fn answer(
        &self,
        open: Option<Verdict>,
        yes: bool,
        ask: impl FnOnce() -> Result<bool>,
    ) -> Result<(bool, &'static str, Code)> {
        let needs_person = open == Some(Verdict::Consent);
        Ok(match open {
            None => (false, "", Code::Denied),
            _ if yes && !needs_person => (true, "--yes was given", Code::Denied),
            _ if self.ui.is_interactive() => {
                ask().map(|agreed| (agreed, if agreed { "a person agreed" } else { "you said no" }, Code::Declined))?
            }
            _ if needs_person && yes => (false, "only a person can answer, and `--yes` is not consent", Code::Denied),
            _ if needs_person => (false, "only a person can answer, and there is no terminal to ask at", Code::Denied),
            _ => (false, "it needs your approval, which `--yes` gives", Code::NotApproved),
        })
    }

    /// Decides a permission that Skillhold itself needs, for each of `subjects`, and logs that. Where it
    /// takes a prompt, `yes` can answer if no person must, and else `question` is asked once for all.
    pub(crate) fn authorize(
        &self,
        capability: PermissionKind,
        subjects: &[Subject],
        yes: bool,
        question: impl FnOnce(String) -> String,
    ) -> Result<Vec<Result<()>>> {
        let gate = self.gate();
        let permission = capability.into();
        let decisions: Vec<_> = subjects.iter().map(|subject| gate.decide(&permission, subject)).collect();
        let open = Vec::from_iter(subjects.iter().zip(&decisions).filter(|(_, decision)| decision.is_open()));
        let ask =
            || self.ui.confirm(&question(some_of(open.iter().filter_map(|(subject, _)| subject.name.as_ref()), 6)));
        let (agreed, how, code) = self.answer(open.iter().map(|(_, decision)| decision.verdict).max(), yes, ask)?;
        let mut entries = Vec::new();
        let mut outcomes = Vec::new();
        for (subject, decision) in subjects.iter().zip(decisions) {
            let code = if decision.is_open() { code } else { Code::Denied };
            let decision = decision.answered(agreed, how);
            entries.extend(gate.entry(&permission, subject, &decision, RequestDetail::default()));
            outcomes.push(if decision.allows() {
                Ok(())
            } else {
                Err(gate.denial(capability, &decision).recode(code))
            });
        }
        gate.log(&entries).map(|()| outcomes)
    }
}
