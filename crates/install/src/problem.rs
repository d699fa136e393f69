//! A failure that concerns one skill, and does not stop the others.

use serde::Serialize;
use skillhold_model::{Error, RelPath, SkillName};

/// A skill that a plan leaves alone because it cannot do what was asked.
#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    pub name: Option<SkillName>,
    /// The folders of the source that it concerns.
    pub paths: Vec<RelPath>,
    #[serde(flatten)]
    pub error: Error,
}

impl Problem {
    pub fn with(name: &SkillName, error: Error) -> Self {
        Self { name: Some(name.clone()), paths: Vec::new(), error }
    }

    /// One that concerns no skill that can be named.
    pub fn of(error: Error) -> Self {
        Self { name: None, paths: Vec::new(), error }
    }
}
