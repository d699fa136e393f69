//! The answers that only the dashboard asks for.

mod attention;
mod costs;
mod matrix;
mod skill_detail;
mod stamps;

pub use self::attention::{Excerpt, IdleSkills, Scoped, Updates, idle_skills, new_findings, skill_diff, updates};
pub use self::costs::{HostCost, host_costs};
pub use self::matrix::{MatrixRow, SkillMatrix, skill_matrix};
pub use self::skill_detail::{file_text, skill_detail};
pub use self::stamps::{Stamps, stamps};
