//! Changes what is installed. Each command sets goals, which become a plan that is approved and then applied.

mod add;
mod approval;
mod choice;
mod compare;
mod confirm;
mod connect;
mod history;
mod import;
mod maintain;
mod permissions;
mod receipts;
mod rollback;
mod update;

pub use self::add::{AddOptions, add};
pub use self::approval::{ChangeOptions, PlanOutcome, PlanReport};
pub(crate) use self::approval::{Consent, Goals, approve, plan_and_apply};
pub use self::choice::{OfferedPlugin, SourceListing, list_source};
pub use self::compare::{Against, Outdated, SkillComparison, SkillDiff, diff, outdated};
pub use self::confirm::confirm;
pub use self::connect::{connect, disconnect};
pub use self::history::{LogEntry, log, redo, save_displaced, undo};
pub use self::import::import;
pub use self::maintain::{remove, restore, set_enabled, set_routed, sync};
pub use self::update::update;
