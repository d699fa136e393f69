//! The skills that a capability bundle compiles to.
//!
//! The source tree of such a skill is the bundle, and the compiled skill is recorded as a repaired copy
//! is. So better pages break no lock, grant or signature. An old lock does need its bundle to go on compiling
//! to skills of the same names: the rules of structure may never tighten here, nor `auto` choose otherwise.

use std::collections::BTreeMap;

use skillhold_model::{Result, SkillName};
use skillhold_store::Folder;

/// Compiles the bundle in a folder.
pub type Compiler = fn(&Folder) -> Result<Compiled>;

#[derive(Debug)]
pub struct Compiled {
    pub bundle_id: String,
    pub skills: BTreeMap<SkillName, Folder>,
    /// What is wrong with it, and does not keep it from being used.
    pub notes: Vec<String>,
}
