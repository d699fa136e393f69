//! The answers that only the dashboard asks for.

mod matrix;
mod skill_detail;

pub use self::matrix::{MatrixRow, SkillMatrix, skill_matrix};
pub use self::skill_detail::{file_text, skill_detail};
