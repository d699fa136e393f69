//! A person's approval of one permission, for one version of one skill.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, ProjectId, SkillName};

use crate::{AccessRequest, Permission, Subject};

/// How long a grant is to hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Term {
    /// For one run.
    Once,
    For(SignedDuration),
    Lasting,
}

/// It is stored as JSON, so a field may be added but never renamed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// `None` until the ledger has it.
    #[serde(skip)]
    pub id: Option<i64>,
    /// Only for people: it is the digest that binds.
    pub skill: SkillName,
    pub digest: Digest,
    /// The one project in which it holds, or `None` for all.
    pub project: Option<ProjectId>,
    pub permission: Permission,
    /// Its path as it was typed, before any link was followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<PathBuf>,
    pub at: Timestamp,
    pub once: bool,
    pub expires: Option<Timestamp>,
}

impl Term {
    pub fn end(self, start: Timestamp) -> Option<Timestamp> {
        let Self::For(time) = self else { return None };
        Some(start.checked_add(time).unwrap_or(Timestamp::MAX))
    }
}

impl Grant {
    /// A grant for `project`, or with none for all. `None` if `subject` is no skill.
    pub fn new(
        subject: &Subject,
        permission: &Permission,
        term: Term,
        project: Option<&ProjectId>,
        at: Timestamp,
    ) -> Option<Self> {
        Some(Self {
            id: None,
            skill: subject.name.clone()?,
            digest: subject.digest?,
            project: project.cloned(),
            permission: permission.clone(),
            written: None,
            at,
            once: term == Term::Once,
            expires: term.end(at),
        })
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|end| end <= now)
    }

    pub fn holds_in(&self, project: &ProjectId) -> bool {
        self.project.as_ref().is_none_or(|own| own == project)
    }

    pub(crate) fn answers(&self, request: &AccessRequest<'_>) -> bool {
        request.subject.digest == Some(self.digest)
            && self.permission.covers(request.permission)
            && self.holds_in(request.project)
            && !self.has_expired(request.now)
    }
}
