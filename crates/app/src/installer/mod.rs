//! Changes what is installed. Each command sets goals, which become a plan that is approved and then applied.

mod add;
mod adopt;
mod after_checkout;
mod approval;
mod choice;
mod compare;
mod confirm;
mod connect;
mod history;
mod ignore_rules;
mod import;
mod maintain;
mod outdated;
mod patch;
mod permissions;
mod receipts;
mod rollback;
mod trial;
mod update;

pub use self::add::{AddOptions, add};
pub use self::adopt::{AdoptOptions, adopt};
pub use self::after_checkout::{after_checkout, connect_git};
pub use self::approval::{ChangeOptions, PlanOutcome, PlanReport};
pub(crate) use self::approval::{Consent, Goals, approve, consent_to, plan_and_apply};
pub use self::choice::{OfferedPlugin, SourceListing, list_source};
pub use self::compare::{Against, SkillComparison, SkillDiff, diff};
pub use self::confirm::confirm;
pub use self::connect::{connect, disconnect};
pub(crate) use self::history::read_history;
pub use self::history::{LogEntry, log, redo, save_displaced, undo};
pub use self::import::import;
pub use self::maintain::{remove, restore, set_enabled, set_routed, sync};
pub use self::outdated::{Outdated, OutdatedReport, SourceChanges, UpdateReview, outdated};
pub use self::patch::patch;
pub use self::trial::verify_names_or_folders;
pub use self::update::update;
