//! All that one run of a skill's script could be given, each with its decision.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_model::text::{clipped, one_line};
use skillhold_model::{Digest, SkillName};
use skillhold_permit::{
    Author, Capability, Decision, Effect, Grant, Permission, Reason, Rule, Scope, Subject, Term, Verdict,
};
use skillhold_sandbox::Toolchain;

use super::Gate;
use crate::App;

const MOST_SHOWN_CHARS: usize = 300;

#[derive(Debug, Clone)]
pub(crate) struct Claim {
    pub decision: Decision,
    /// Whether the skill, the caller or a rule about this skill asks for it. Only then is a person asked.
    pub is_asked: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Claims {
    pub subject: Subject,
    /// The ledger's, and any that was agreed to for this run.
    pub grants: Vec<Grant>,
    pub all: BTreeMap<Permission, Claim>,
}

/// What a person is asked before a script starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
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
pub enum Answer {
    No,
    Yes(Term),
}

impl Answer {
    /// Each answer by its name, the safest first. Only the first two keep nothing.
    pub const ALL: [(&str, Self); 4] = [
        ("no", Self::No),
        ("once", Self::Yes(Term::Once)),
        ("hour", Self::Yes(Term::For(jiff::SignedDuration::from_hours(1)))),
        ("always", Self::Yes(Term::Lasting)),
    ];
}

impl Question {
    pub fn answers(&self) -> impl Iterator<Item = (&'static str, Answer)> {
        Answer::ALL.into_iter().take(if self.can_keep { usize::MAX } else { 2 })
    }

    pub fn who(&self) -> String {
        format!("{} (from {}{})", self.skill, self.source, if self.is_edited { ", and edited since" } else { "" })
    }

    pub fn heading(&self) -> String {
        let command = clipped(&one_line(&self.command), MOST_SHOWN_CHARS);
        format!("The skill {} is about to run `{command}`. This is asked for it", self.who())
    }
}

/// A decision as people and programs read it.
#[derive(Debug, Clone, Serialize)]
pub struct Ruling {
    /// `ID` or `ID:SCOPE`.
    pub permission: String,
    pub decision: Verdict,
    pub asked: bool,
    pub reasons: Vec<String>,
    /// What to do, unless it is allowed.
    pub remediation: Option<String>,
    /// The command that would give it, if one would.
    pub grant: Option<String>,
}

impl Claims {
    pub(crate) fn allowed(&self, capability: Capability) -> impl Iterator<Item = &Permission> {
        let is_allowed = move |(permission, claim): &(&Permission, &Claim)| {
            permission.capability == capability && claim.decision.allows()
        };
        self.all.iter().filter(is_allowed).map(|(permission, _)| permission)
    }

    pub(crate) fn allows(&self, capability: Capability) -> bool {
        self.all.get(&capability.into()).is_some_and(|claim| claim.decision.allows())
    }

    /// The grants for one run that this run needs.
    pub(crate) fn spent(&self) -> Vec<i64> {
        let is_cited =
            |id: &i64| self.all.values().any(|claim| claim.decision.reasons.contains(&Reason::Grant(Some(*id))));
        self.grants.iter().filter(|grant| grant.once).filter_map(|grant| grant.id).filter(is_cited).collect()
    }
}

impl Gate {
    pub(crate) fn ruling(
        &self,
        subject: &Subject,
        permission: &Permission,
        decision: &Decision,
        asked: bool,
    ) -> Ruling {
        let capability = permission.capability;
        let placeholder = capability.placeholder().filter(|_| permission.scope.is_none());
        let shown = placeholder.map_or_else(|| permission.to_string(), |word| format!("{permission}:{word}"));
        let name =
            subject.name.as_ref().filter(|_| !decision.allows() && !decision.is_final && capability.is_grantable());
        Ruling {
            grant: name
                .map(|name| format!("skillhold permit grant {name} {}", shlex::try_quote(&shown).unwrap_or_default())),
            permission: shown,
            decision: decision.verdict,
            asked,
            reasons: decision.reasons.iter().map(ToString::to_string).collect(),
            remediation: (!decision.allows()).then(|| self.policy.definition(capability).remediation.clone()),
        }
    }

    pub(crate) fn grant_of(
        &self,
        subject: &Subject,
        permission: &Permission,
        term: Term,
        everywhere: bool,
    ) -> Option<Grant> {
        let at = Timestamp::now();
        Some(Grant {
            id: None,
            skill: subject.name.clone()?,
            digest: subject.digest?,
            project: (!everywhere).then(|| self.project.clone()),
            permission: permission.clone(),
            written: None,
            at,
            once: term == Term::Once,
            expires: term.end(at),
        })
    }
}

impl App<'_> {
    pub(crate) fn claims(&self, subject: Subject, grants: Vec<Grant>, asks: &[Permission]) -> Claims {
        let gate = self.gate();
        let rules = gate.policy.rules.iter().filter(|rule| rule.permission.capability.is_of_the_sandbox());
        let rules = Vec::from_iter(rules.filter(|rule| rule.is_about(&subject)));
        let is_whole =
            |permission: &Permission| permission.scope.is_some() || permission.capability.placeholder().is_none();

        let is_telling = |rule: &&&Rule| rule.author == Author::User || rule.effect >= Effect::Prompt;
        let of_sandbox = Capability::ALL.iter().filter(|capability| capability.is_of_the_sandbox());
        let held = grants.iter().filter(|grant| grant.holds_in(&gate.project) && !grant.has_expired(Timestamp::now()));
        let names =
            self.settings.environment.0.keys().filter_map(|name| name.to_str()).filter(|name| !Toolchain::passes(name));
        let offers = (of_sandbox.map(|capability| Permission::from(*capability)))
            .chain(rules.iter().filter(is_telling).map(|rule| rule.permission.clone()))
            .chain(held.map(|grant| grant.permission.clone()).filter(|one| one.capability.is_of_the_sandbox()))
            .chain(names.map(|name| Permission::new(Capability::EnvRead, Scope::Variable(name.into()))));
        // A project can turn what the user gives into a question, and can raise no other.
        let is_given = |rule: &Rule| {
            rules.iter().any(|own| {
                own.author == Author::User && own.effect < Effect::Prompt && own.permission.covers(&rule.permission)
            })
        };
        let raises = |rule: &Rule| if rule.author == Author::User { rule.names_a_subject() } else { is_given(rule) };
        let prompted = rules.iter().filter(|rule| rule.effect == Effect::Prompt && raises(rule));
        let asked = (asks.iter().cloned().chain([Capability::ProjectRead.into()]))
            .chain(prompted.map(|rule| rule.permission.clone()).filter(is_whole));

        let wanted: BTreeMap<_, _> = offers.map(|one| (one, false)).chain(asked.map(|one| (one, true))).collect();
        let claim = |(permission, is_asked): (Permission, bool)| {
            let decision = gate.decide(&permission, &subject, &grants);
            (permission, Claim { decision, is_asked })
        };
        Claims { all: wanted.into_iter().map(claim).collect(), subject, grants }
    }
}
