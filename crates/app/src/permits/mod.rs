//! Where permissions meet the rest: the policy's files, the ledger, and the person.

mod claims;
mod decisions;
mod gate;
mod grants;
mod installs;

pub use self::claims::{Answer, Question, Ruling};
pub(crate) use self::claims::{Claim, Claims};
pub use self::decisions::{DecisionFilter, Logged};
pub(crate) use self::gate::read as read_if_present;
pub(crate) use self::gate::{Gate, PROJECT_POLICY};
pub(crate) use self::grants::live_grants;
pub use self::grants::{Explained, Granted, Permits};
pub(crate) use self::installs::as_installed;
