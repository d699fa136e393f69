//! Where permissions meet the rest: the policy's files, the ledger, and the person.

mod asking;
mod claims;
mod decisions;
mod gate;
mod granted;
mod grants;
mod installs;

pub use self::asking::{ConsentAnswer, ConsentQuestion};
pub use self::claims::ExplainedDecision;
pub(crate) use self::claims::{Claim, Claims, Refusal};
pub use self::decisions::{DecisionFilter, LoggedDecision};
pub(crate) use self::gate::{PROJECT_POLICY, PolicyGate, read_if_present};
pub(crate) use self::granted::Grants;
pub use self::grants::{ExplainedSkill, ListedGrant, PermitList};
pub(crate) use self::installs::as_installed;
