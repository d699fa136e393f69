//! Audits, and the risk graph that explains them.

mod audit;
mod baselines;
mod graph;
mod judgement;
mod review;
mod targets;
mod update;

pub use self::audit::{AuditOptions, AuditReport, AuditedSkill, LocatedFinding};
pub(crate) use self::baselines::BASELINE;
pub use self::baselines::{Accept, Baselines};
pub(crate) use self::review::{Reviews, brings_content};
pub(crate) use self::targets::copies_of;
pub use self::update::GraphUpdate;
