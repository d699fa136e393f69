//! The ids under which this machine keeps what it knows of a project.
//!
//! An id is opaque. That of a project which release 0.1.0 knew is the path that it had then.

use serde::{Deserialize, Serialize};

/// The key of grants, learning and tokens. All git worktrees of a project have the same.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProjectId(pub String);

/// The key of install records, history and the journal. Each folder has its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckoutId(pub String);

/// The default is that of a folder that has not been registered. Nothing is stored under it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Identity {
    pub project: ProjectId,
    pub checkout: CheckoutId,
}

impl Identity {
    /// That of the user scope.
    pub fn user() -> Self {
        Self { project: ProjectId("user".into()), checkout: CheckoutId("user".into()) }
    }

    pub fn is_registered(&self) -> bool {
        self.checkout != CheckoutId::default()
    }
}

crate::string_newtype!(ProjectId, CheckoutId);
