//! Mirrors folders of skills into a scratch folder.
//!
//! Each `SKILL.md` is copied, and a skill's other files are linked. Two names for one folder stay
//! two names for one folder, which hosts tell from two skills. A plugin's manifests and prompts are copied too, since
//! a host follows no link out of a plugin.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use skillhold_model::SKILL_MD;
use skillhold_os::links::alias;

use crate::plugin_folder::is_plugin;

/// How deep a skill may lie in folders that only group skills.
pub(crate) const DEEPEST: usize = 4;
const MOST_FOLDERS: usize = 200_000;

#[derive(Debug, Default)]
pub(crate) struct Mirror {
    /// By the real folder, and the reverse.
    pub copies: HashMap<PathBuf, PathBuf>,
    pub originals: HashMap<PathBuf, PathBuf>,
    pub has_plugins: bool,
    only: Option<HashSet<PathBuf>>,
}

impl Mirror {
    /// One that leaves out every skill but those whose real folders are `only`.
    pub(crate) fn of(only: HashSet<PathBuf>) -> Self {
        Self { only: Some(only), ..Self::default() }
    }

    /// Makes `to` a mirror of the folder `from`, if there is one.
    pub(crate) fn add(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        if !from.is_dir() {
            return Ok(());
        }
        to.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        self.folder(from, to, 0, false)
    }

    fn folder(&mut self, from: &Path, to: &Path, depth: usize, is_in_plugin: bool) -> io::Result<()> {
        let real = skillhold_os::files::canonicalize(from)?;
        if let Some(copy) = self.copies.get(&real) {
            return alias(copy, to);
        }
        let is_skill = depth > 0 && real.join(SKILL_MD).exists();
        if is_skill && self.only.as_ref().is_some_and(|only| !only.contains(&real)) {
            return Ok(());
        }
        if self.copies.len() >= MOST_FOLDERS {
            return Err(io::Error::other(format!("there are over {MOST_FOLDERS} folders around {}", from.display())));
        }
        let is_plugin = depth == 1 && is_plugin(&real);
        let is_in_plugin = is_plugin || (is_in_plugin && !is_skill);
        self.has_plugins |= is_plugin;
        fs_err::create_dir(to)?;
        self.copies.insert(real.clone(), to.to_owned());
        self.originals.insert(to.to_owned(), real.clone());
        // What we may not read, the host may not either.
        for entry in fs_err::read_dir(&real).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let from = entry.path();
            let to = to.join(entry.file_name());
            let is_text = from.extension().is_some_and(|extension| extension == "md" || extension == "json");
            if (name == SKILL_MD || (is_in_plugin && is_text)) && entry.file_type()?.is_file() {
                fs_err::copy(&from, &to).map(drop).or_else(|_| alias(&from, &to))?;
            } else if (is_skill && !is_plugin) || !from.is_dir() {
                alias(&from, &to)?;
            } else if depth < DEEPEST && ![".system", ".git", "node_modules"].iter().any(|skipped| name == *skipped) {
                // Codex unpacks its own skills into `.system` at every start.
                self.folder(&from, &to, depth + 1, is_in_plugin)?;
            }
        }
        Ok(())
    }
}
