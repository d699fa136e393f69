//! What is asked for, and by whom.

use jiff::Timestamp;
use skillhold_model::risk::Severity;
use skillhold_model::{Digest, Origin, ProjectId, SkillName};

use crate::{Domain, Permission};

/// The skill or the source that a request is about, as far as there is one.
#[derive(Debug, Clone, Default)]
pub struct Subject {
    pub name: Option<SkillName>,
    /// The digest of its source tree, or once it is edited, of what it is now.
    pub digest: Option<Digest>,
    /// The digest of the source tree, if it has been edited since.
    pub drifted_from: Option<Digest>,
    pub origin: Option<Origin>,
    /// Whether this machine has got those bytes from there. Else only a lock claims it.
    pub is_proven: bool,
    /// That of its source tree. It is only read where the policy asks for one.
    pub signature: Option<Signature>,
    /// Only a plan audits it.
    pub findings: Vec<FlaggedFinding>,
}

#[derive(Debug, Clone, Copy)]
pub struct AccessRequest<'a> {
    pub permission: &'a Permission,
    pub subject: &'a Subject,
    pub project: &'a ProjectId,
    /// Where the project is now, for the log.
    pub folder: &'a str,
    pub domain: Domain,
    pub now: Timestamp,
    /// Why the default is not meant for this request, which then takes a rule or a grant.
    pub oddity: Option<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Signature {
    Missing,
    /// Why it does not hold.
    Broken(String),
    /// It holds, and the key has this fingerprint.
    By(String),
}

/// A finding that the user's own baseline does not silence.
#[derive(Debug, Clone)]
pub struct FlaggedFinding {
    /// `None` for what could not be audited, and so may have a finding of any severity.
    pub severity: Option<Severity>,
    pub words: String,
    /// That may have come with a clone, so it answers only the project's own policy.
    pub is_accepted_by_project: bool,
}

impl Subject {
    /// Whether it comes from `source`, or claims to, at any port if that names none. With no `source`, everything does.
    pub(crate) fn is_from(&self, source: Option<&Origin>) -> bool {
        source.is_none_or(|source| self.origin.as_ref().is_some_and(|origin| source.covers_at_any_port(origin)))
    }
}
