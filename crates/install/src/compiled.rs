//! The skills that a capability bundle compiles to.
//!
//! The source tree of such a skill is the bundle, and the compiled skill is recorded as a repaired copy
//! is. So better pages break no lock, grant or signature. An old lock does need its bundle to go on compiling
//! to skills of the same names: the rules of structure may never tighten here, nor `auto` choose otherwise.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::capability::BUNDLE_FILE;
use skillhold_model::{RelPath, Result, SkillName};
use skillhold_store::Folder;

use crate::skill_file;

/// Compiles the bundle in a folder.
pub type Compiler = fn(&Folder) -> Result<Compiled>;

#[derive(Debug)]
pub struct Compiled {
    pub bundle_id: String,
    pub skills: BTreeMap<SkillName, Folder>,
    /// What is wrong with it, and does not keep it from being used.
    pub notes: Vec<String>,
}

/// The skills of a source tree: itself, or those that it compiles to.
pub(crate) struct Skills {
    pub tree: Arc<Folder>,
    compiled: Option<BTreeMap<SkillName, Arc<Folder>>>,
}

impl Skills {
    pub(crate) fn of(tree: Arc<Folder>, compiler: Compiler) -> Self {
        let is_bundle = tree.files.contains_key(BUNDLE_FILE) && skill_file(&tree).is_err();
        let skills = || compiler(&tree).into_iter().flat_map(|compiled| compiled.skills);
        Self { compiled: is_bundle.then(|| skills().map(|(name, skill)| (name, Arc::new(skill))).collect()), tree }
    }

    /// The one that a lock has at `path`.
    pub(crate) fn at(&self, path: &RelPath) -> Option<&Arc<Folder>> {
        match &self.compiled {
            Some(skills) => skills.get(&path.file_name().parse::<SkillName>().ok()?),
            None => Some(&self.tree),
        }
    }
}
