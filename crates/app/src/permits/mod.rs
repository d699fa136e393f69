//! Where permissions meet the rest: the policy's files, the ledger, and the person.

mod asking;
mod claims;
mod decisions;
mod grants;
mod installs;

pub(crate) use self::asking::{agree_to_cost, authorize, consent_question};
pub use self::claims::ExplainedDecision;
pub(crate) use self::claims::{
    Claim, Claims, Refusal, claims_for, is_withheld, needed_permission, read_grants, unexpired,
};
pub use self::decisions::{DecisionFilter, LoggedDecision, check_log, read_log};
pub use self::grants::{
    ExplainedSkill, ListedGrant, PermitList, explain, grant, list_permits, revoke, revoke_listed, user_policy,
};
pub(crate) use self::grants::{grant_log_entries, typed_permissions};
