//! The question before a run, and the record of what came of it.

use jiff::Timestamp;
use skillhold_model::{Code, Result};
use skillhold_permit::log::RequestDetail;
use skillhold_permit::{Grant, Permission, PermissionKind, Term, Verdict};
use skillhold_store::Ledger;

use super::{Prepared, RunOptions};
use crate::installed::Inspected;
use crate::permits::{Claim, Claims};
use crate::{App, ConsentAnswer, ConsentQuestion};

impl Claims {
    /// What is asked for and awaits an answer. With `yes`, only what needs a person.
    fn awaiting(&self, yes: bool) -> Vec<Permission> {
        let awaits = |claim: &Claim| {
            claim.is_asked && claim.decision.is_open() && !(yes && claim.decision.verdict == Verdict::Prompt)
        };
        self.all.iter().filter(|(_, claim)| awaits(claim)).map(|(permission, _)| permission.clone()).collect()
    }
}

impl App<'_> {
    /// What [`App::run`] would ask a person, for a caller that must ask in its own way.
    pub fn question_before(&self, run: &RunOptions) -> Result<Option<ConsentQuestion>> {
        Ok(self.open_question(&self.prepare(&self.settled_ledger()?, run)?, run))
    }

    fn open_question(&self, prepared: &Prepared, run: &RunOptions) -> Option<ConsentQuestion> {
        let open = Some(prepared.claims.awaiting(self.settings.yes)).filter(|open| !open.is_empty())?;
        let command = [vec![prepared.script.to_string()], run.words()].concat().join(" ");
        Some(self.question(&prepared.skill, command, &open))
    }

    pub(crate) fn question(&self, skill: &Inspected, command: String, permissions: &[Permission]) -> ConsentQuestion {
        let gate = self.gate();
        let subject = &skill.subject;
        let described =
            |one: &Permission| (one.to_string(), gate.policy.definition(one.capability).description.clone());
        let source = subject.origin.as_ref().map_or_else(|| skill.held.source.clone(), ToString::to_string);
        ConsentQuestion {
            skill: skill.name.clone(),
            digest: subject.digest.unwrap_or(skill.held.digest),
            source: if subject.is_proven { source } else { format!("{source}, as the lock claims") },
            is_edited: subject.drifted_from.is_some(),
            command,
            permissions: permissions.iter().map(described).collect(),
            can_keep: gate.decide(&PermissionKind::ChangeGrants.into(), subject).verdict != Verdict::Deny,
        }
    }

    /// Leaves no asked claim open. Returns the grants that the person wants kept.
    pub(super) fn settle_questions(&self, prepared: &mut Prepared, run: &RunOptions) -> Result<Vec<Grant>> {
        let question = self.open_question(prepared, run);
        let answer = match (&question, &run.answer) {
            (Some(now), Some((then, answer))) if now == then => Some(*answer),
            (Some(question), _) if self.ui.is_interactive() => Some(self.ui.consent(question)?),
            _ => None,
        };
        let of_person = prepared.claims.awaiting(self.settings.yes);
        let claims = &mut prepared.claims;
        if matches!(answer, Some(ConsentAnswer::Yes(term)) if term != Term::Once) {
            claims.grants.project = self.register_project(&Ledger::create(&self.settings.folders.data)?)?.project;
        }
        let mut agreed = Vec::new();
        for (permission, claim) in claims.all.iter_mut().filter(|(_, claim)| claim.is_asked && claim.decision.is_open())
        {
            let (term, how) = match answer {
                _ if !of_person.contains(permission) => (Some(Term::Once), "--yes was given"),
                Some(ConsentAnswer::Yes(term)) => (Some(term), "a person agreed"),
                Some(ConsentAnswer::No) => (None, "you said no"),
                None => (None, "there was nobody to ask"),
            };
            claim.decision = claim.decision.clone().answered(term.is_some(), how);
            let project = Some(&claims.grants.project);
            agreed
                .extend(term.and_then(|term| Grant::new(&claims.subject, permission, term, project, Timestamp::now())));
        }
        if agreed.is_empty() {
            return Ok(agreed);
        }
        // A yes to `AWS_*` decides each such variable too.
        let asked = Vec::from_iter(claims.all.clone().into_iter().filter(|(_, claim)| claim.is_asked));
        claims.grants.all.extend_from_slice(&agreed);
        *claims = self.claims(claims.subject.clone(), claims.grants.clone(), &prepared.asks);
        claims.all.extend(asked);
        let can_keep = question.is_some_and(|question| question.can_keep);
        Ok(agreed.into_iter().filter(|grant| can_keep && !grant.once).collect())
    }

    /// Logs the decisions, keeps `kept`, and if the script `starts` spends the grants for one run, all or nothing.
    pub(super) fn record(
        &self,
        ledger: &Ledger,
        prepared: &Prepared,
        run: &RunOptions,
        kept: &[Grant],
        starts: bool,
    ) -> Result<()> {
        let gate = self.gate();
        let claims = &prepared.claims;
        let words = run.words();
        let subject = &claims.subject;
        let detail = RequestDetail { script: Some((prepared.script.as_str(), &words)), change: None };
        // A host is logged when it is reached for, and a whole capability by each part that is given.
        let is_given = |permission: &Permission| {
            permission.capability != PermissionKind::NetworkConnect
                && (permission.scope.is_some() || permission.capability != PermissionKind::EnvRead)
        };
        let is_logged = |(permission, claim): &(&Permission, &Claim)| match (starts, run.unconfined) {
            (false, _) => claim.is_asked && !claim.decision.allows(),
            (_, true) => permission.capability == PermissionKind::NoSandbox,
            _ => claim.is_asked || (claim.decision.allows() && is_given(permission)),
        };
        let keeping = gate.decide(&PermissionKind::ChangeGrants.into(), subject).answered(true, "a person agreed");
        let mut entries = self.changes("grant", kept, subject, &keeping);
        let logged = claims.all.iter().filter(is_logged);
        entries.extend(logged.filter_map(|(one, claim)| gate.entry(one, subject, &claim.decision, detail)));
        let spent = if starts { claims.spent() } else { Vec::new() };
        if entries.is_empty() && spent.is_empty() && kept.is_empty() {
            return Ok(());
        }
        gate.amend(ledger, &spent, kept, &entries).map(drop).map_err(|error| match error.code {
            Code::Ledger => {
                error.hint("a run must be logged; inside an agent's own sandbox, use the run_skill_script tool")
            }
            _ => error,
        })
    }
}
