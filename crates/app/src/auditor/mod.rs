//! Audits, and the risk graph that explains them.

mod audit;
mod baselines;
mod graph;
mod judgement;
mod review;
mod targets;
mod update;

pub use self::audit::{AuditOptions, AuditReport, AuditedSkill, FindingCopy, LocatedFinding, audit};
pub use self::baselines::{Accept, Baselines};
pub use self::graph::{answer_kgcs, explain_risk, graph_stats, import_graph};
pub(crate) use self::review::{Reviews, brings_content, review_plan, review_versions};
pub(crate) use self::targets::copies_of;
pub use self::update::{GraphUpdate, update_graph};
