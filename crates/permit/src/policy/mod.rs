//! The definitions and the rules in force.

mod file;
mod pattern;
mod signers;
mod threshold;

use std::borrow::Cow;
use std::collections::BTreeMap;

use skillhold_model::{Code, Digest, Error, Origin, Result};

pub use self::pattern::SkillPattern;
use self::signers::Signers;
use self::threshold::Threshold;
use crate::{Definition, Effect, LearningPolicy, PathResolver, Permission, PermissionKind};

/// Whose file a rule is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleOwner {
    User,
    /// It may have come with a clone, so it can only tighten.
    Project,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PolicyRule {
    pub permission: Permission,
    pub effect: Effect,
    pub source: Option<Origin>,
    pub skill: Option<SkillPattern>,
    pub digest: Option<Digest>,
    pub author: RuleOwner,
    /// Its file and line.
    pub place: String,
}

#[derive(Debug, Clone, Default)]
pub struct Policy {
    overrides: BTreeMap<PermissionKind, Definition>,
    pub rules: Vec<PolicyRule>,
    signers: Vec<Signers>,
    thresholds: Vec<Threshold>,
    pub evolution: LearningPolicy,
    /// Why a file could not be read. It may have meant to deny anything, so while there is one, all is denied.
    pub fault: Option<Error>,
}

impl Policy {
    pub fn definition(&self, capability: PermissionKind) -> Cow<'_, Definition> {
        let built_in = || Cow::Owned(Definition::built_in(capability));
        self.overrides.get(&capability).map_or_else(built_in, Cow::Borrowed)
    }

    /// This, but keeping every request and promoting all that passes.
    pub fn for_simulation(&self, goes_live: bool) -> Self {
        let mut policy = self.clone();
        for kind in [PermissionKind::RecordUsage, PermissionKind::PromoteRevision] {
            policy.overrides.remove(&kind);
            policy.rules.retain(|rule| rule.permission.capability != kind);
            policy.rules.push(PolicyRule {
                permission: kind.into(),
                effect: Effect::Allow,
                source: None,
                skill: None,
                digest: None,
                author: RuleOwner::User,
                place: "simulation".into(),
            });
        }
        policy.evolution = LearningPolicy { keep_days: Some(1), goes_live, ..policy.evolution };
        policy
    }

    /// Fails if some file could not be read.
    pub fn require_sound(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Adds the user's own definition of a permission, from the JSON file `file`.
    pub fn add_definition(&mut self, file: &str, bytes: Result<Vec<u8>>) {
        let added = bytes.and_then(|bytes| Definition::parse(&bytes, file)).and_then(|definition| {
            let Some(first) = self.overrides.insert(definition.capability, definition) else { return Ok(()) };
            let message = format!("{} defines {} too", first.defined_in.unwrap_or_default(), first.capability);
            Err(Error::new(Code::BadPolicy, message).hint("keep one of the two"))
        });
        self.note(file, added);
    }

    /// Adds the rules of the TOML file `file`.
    pub fn add_rules(&mut self, file: &str, bytes: Result<Vec<u8>>, author: RuleOwner, places: PathResolver<'_>) {
        let own = bytes.and_then(|bytes| file::read(file, &bytes, author, places));
        let added = own.map(|Self { rules, signers, thresholds, evolution, .. }| {
            self.evolution.add(evolution);
            self.rules.extend(rules);
            self.signers.extend(signers);
            self.thresholds.extend(thresholds);
        });
        self.note(file, added);
    }

    fn note(&mut self, file: &str, outcome: Result<()>) {
        let code = |error: &Error| if error.code == Code::NewerFormat { error.code } else { Code::BadPolicy };
        self.fault =
            self.fault.take().or(outcome.err().map(|error| Error { code: code(&error), ..error.in_file(file) }));
    }

    #[cfg(test)]
    pub(crate) fn with(definition: Definition, rules: Vec<PolicyRule>, fault: Option<Error>) -> Self {
        Self { overrides: [(definition.capability, definition)].into(), rules, fault, ..Self::default() }
    }
}
