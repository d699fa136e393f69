//! Where permissions meet the rest: the policy's files, the ledger, and the person.

mod asking;
mod claims;
mod decisions;
mod gate;
mod granted;
mod grants;
mod installs;

pub use self::asking::{Answer, Question};
pub use self::claims::Ruling;
pub(crate) use self::claims::{Claim, Claims, Refusal};
pub use self::decisions::{DecisionFilter, Logged};
pub(crate) use self::gate::{Gate, PROJECT_POLICY, read_if_present};
pub(crate) use self::granted::Grants;
pub use self::grants::{Explained, Granted, Permits};
pub(crate) use self::installs::as_installed;
