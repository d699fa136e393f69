//! The one decision. It does no I/O and cannot fail, and its answer carries its reasons.

use std::fmt;

use serde::Serialize;
use skillhold_model::Error;
use skillhold_model::risk::Severity;

use crate::{
    AccessRequest, Domain, Effect, FlaggedFinding, Grant, PermissionKind, Policy, PolicyRule, RuleOwner, Subject,
};

/// Mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    /// `--yes` can answer.
    Prompt,
    /// Only a person can.
    Consent,
    Deny,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    Broken(Error),
    Domain(Domain),
    Default(Effect),
    Odd(&'static str),
    Rule(Effect, String),
    /// A rule that fits, and would have counted for more but for this.
    PassedOver(String, &'static str),
    Grant(Option<i64>),
    /// The place that asks for a signer, and how the skill falls short.
    Unsigned(String, String),
    /// The place that blocks by severity, and the finding that reaches it.
    Finding(String, String),
    /// The same place, and what could not be audited.
    Unaudited(String, String),
    NeedsConsent,
    /// What came of asking.
    Answer(&'static str),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    /// Whether a rule or the default says `audit`.
    pub is_audited: bool,
    /// Whether it is denied so that no grant would help.
    pub is_final: bool,
    pub reasons: Vec<Reason>,
}

impl PolicyRule {
    /// Whether it is for `subject`, by what that is or what it claims to be.
    pub fn is_about(&self, subject: &Subject) -> bool {
        self.skill.as_ref().is_none_or(|pattern| subject.name.as_ref().is_some_and(|name| pattern.matches(name)))
            && (self.digest.is_none() || [subject.digest, subject.drifted_from].contains(&self.digest))
            && subject.is_from(self.source.as_ref())
            // Another port is another server, which a rule may keep out, but not let in.
            && (self.effect >= Effect::Prompt
                || self.source.iter().zip(&subject.origin).all(|(source, origin)| source.covers(origin)))
    }

    pub fn names_a_subject(&self) -> bool {
        self.skill.is_some() || self.digest.is_some() || self.source.is_some()
    }

    /// `None` if it is about something else. `Some(Err)` says why it may only tighten.
    fn standing(&self, request: &AccessRequest<'_>) -> Option<Result<(), &'static str>> {
        let AccessRequest { permission, subject, .. } = request;
        let is_about = self.permission.covers(permission) && self.is_about(subject);
        let is_this_tree = self.digest.is_some() && self.digest == subject.digest;
        let needs_proof = !is_this_tree && (self.source.is_some() || self.digest.is_some());
        is_about.then_some(match self.author {
            RuleOwner::Project => Err("a project's rules can only tighten"),
            _ if needs_proof && subject.drifted_from.is_some() => {
                Err("the skill has been edited since it was installed")
            }
            _ if needs_proof && !subject.is_proven => {
                Err("only the lock says that the skill is from there, until `skillhold sync` has fetched it")
            }
            _ => Ok(()),
        })
    }
}

/// A signer or a finding that keeps the skill out, whatever the rules say.
fn unmet_condition(policy: &Policy, AccessRequest { permission, subject, .. }: &AccessRequest<'_>) -> Option<Reason> {
    if permission.capability == PermissionKind::Install
        && let Some((place, why)) = policy.unmet_signer(subject)
    {
        return Some(Reason::Unsigned(place.to_owned(), why));
    }
    let (place, FlaggedFinding { severity, words, .. }) = policy.reached_threshold(subject)?;
    let article = if *severity == Some(Severity::Info) { "an" } else { "a" };
    Some(match severity {
        Some(severity) => Reason::Finding(place.into(), format!("{article} {severity} finding, {words}")),
        None => Reason::Unaudited(place.into(), words.clone()),
    })
}

pub fn decide(policy: &Policy, grants: &[Grant], request: &AccessRequest<'_>) -> Decision {
    let definition = policy.definition(request.permission.capability);
    let refusal = |reasons| Decision { verdict: Verdict::Deny, is_audited: false, is_final: true, reasons };
    if let Some(fault) = &policy.fault {
        return refusal(vec![Reason::Broken(fault.clone())]);
    }
    if !definition.compatible_authority_domains.contains(&request.domain) {
        return refusal(vec![Reason::Domain(request.domain)]);
    }

    let rules = Vec::from_iter(policy.rules.iter().filter_map(|rule| Some((rule, rule.standing(request)?))));
    let saying = |effect| rules.iter().filter(move |(rule, _)| rule.effect == effect);
    let cite = |(rule, _): &(&PolicyRule, _)| Reason::Rule(rule.effect, rule.place.clone());
    if saying(Effect::Deny).next().is_some() {
        return refusal(saying(Effect::Deny).map(cite).collect());
    }
    if let Some(reason) = unmet_condition(policy, request) {
        return refusal(vec![reason]);
    }

    let users_effect = rules.iter().filter(|(_, standing)| standing.is_ok()).map(|(rule, _)| rule.effect).max();
    let default = if request.oddity.is_some() { Effect::Deny } else { definition.default_decision };
    let effect = rules.iter().map(|(rule, _)| rule.effect).fold(users_effect.unwrap_or(default), Effect::max);
    let is_audited = effect == Effect::Audit || saying(Effect::Audit).next().is_some();
    let decided = |verdict, reasons| Decision { verdict, is_audited, is_final: false, reasons };

    let lacks_consent = definition.requires_user_consent && users_effect.is_none();
    let is_allowed = effect < Effect::Prompt && !lacks_consent;
    // A grant for one run is spent only where nothing else would do.
    let grant = grants.iter().filter(|grant| !is_allowed && grant.answers(request)).min_by_key(|grant| grant.once);
    if let Some(grant) = grant {
        return decided(Verdict::Allow, vec![Reason::Grant(grant.id)]);
    }
    let is_by_default = users_effect.is_none() && default == effect;
    let mut reasons =
        Vec::from_iter(is_by_default.then(|| request.oddity.map_or(Reason::Default(default), Reason::Odd)));
    reasons.extend(saying(effect).filter(|(_, standing)| standing.is_ok() || effect != Effect::Allow).map(cite));
    if is_allowed {
        return decided(Verdict::Allow, reasons);
    }
    let milder = rules.iter().filter(|(rule, _)| rule.effect < effect.max(Effect::Prompt));
    reasons.extend(milder.filter_map(|(rule, standing)| Some(Reason::PassedOver(rule.place.clone(), standing.err()?))));
    reasons.extend((effect < Effect::Prompt).then_some(Reason::NeedsConsent));
    match effect {
        Effect::Deny => decided(Verdict::Deny, reasons),
        _ if definition.requires_user_consent => decided(Verdict::Consent, reasons),
        _ => decided(Verdict::Prompt, reasons),
    }
}

impl Decision {
    /// For taking a permission away, which needs none.
    pub fn tightening() -> Self {
        let reasons = vec![Reason::Answer("it only tightens")];
        Self { verdict: Verdict::Allow, is_audited: false, is_final: false, reasons }
    }

    pub fn allows(&self) -> bool {
        self.verdict == Verdict::Allow
    }

    pub fn is_open(&self) -> bool {
        matches!(self.verdict, Verdict::Prompt | Verdict::Consent)
    }

    /// Settles a question, for the reason `how`. Any other decision stays as it is.
    pub fn answered(mut self, yes: bool, how: &'static str) -> Self {
        if self.is_open() {
            self.verdict = if yes { Verdict::Allow } else { Verdict::Deny };
            self.reasons.push(Reason::Answer(how));
        }
        self
    }

    pub fn why(&self) -> String {
        Vec::from_iter(self.reasons.iter().map(ToString::to_string)).join("; ")
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broken(error) => write!(f, "the policy cannot be read: {error}"),
            Self::Domain(domain) => write!(f, "it cannot be held in the domain `{domain}`"),
            Self::Default(effect) => write!(f, "the default is {effect}"),
            Self::Rule(effect, place) => write!(f, "{place} says {effect}"),
            Self::PassedOver(place, why) => write!(f, "{place} does not count, since {why}"),
            Self::Grant(Some(id)) => write!(f, "grant {id}"),
            Self::Grant(None) => f.write_str("a person agreed"),
            Self::Unsigned(place, why) => write!(f, "{place} requires a signer, and {why}"),
            Self::Finding(place, what) => write!(f, "{place} blocks {what}"),
            Self::Unaudited(place, why) => write!(f, "{place} blocks by findings, and {why}"),
            Self::NeedsConsent => f.write_str("it needs a person's consent"),
            Self::Odd(text) | Self::Answer(text) => f.write_str(text),
        }
    }
}
