//! A token for a team's server. It is stored as JSON, so a field may be added but never renamed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// What a token may do. Each may do all that those before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenRole {
    /// Finds, loads and reports.
    Consumer,
    /// Also reads what others have asked, and decides.
    Reviewer,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TokenRecord {
    /// The id of the actor in its events and decisions.
    pub name: String,
    pub role: TokenRole,
    /// Of the token. That is random and long, so a slow hash would add nothing.
    pub sha256: Digest,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
}
