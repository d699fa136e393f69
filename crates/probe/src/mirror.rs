//! Mirrors folders of skills into a scratch folder.
//!
//! Each `SKILL.md` is copied, and a skill's other files are linked. Two names for one folder stay
//! two names for one folder, which hosts tell from two skills.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::symlink;
use skillhold_model::SKILL_MD;

/// How deep a skill may lie in folders that only group skills.
const DEEPEST: usize = 4;
const MOST_FOLDERS: usize = 200_000;

#[derive(Debug, Default)]
pub(crate) struct Mirror {
    copies: HashMap<PathBuf, PathBuf>,
    originals: HashMap<PathBuf, PathBuf>,
}

impl Mirror {
    /// Makes `to` a mirror of the folder `from`, if there is one.
    pub(crate) fn add(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        if !from.is_dir() {
            return Ok(());
        }
        to.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        self.folder(from, to, 0)
    }

    fn folder(&mut self, from: &Path, to: &Path, depth: usize) -> io::Result<()> {
        let real = fs_err::canonicalize(from)?;
        if let Some(copy) = self.copies.get(&real) {
            return symlink(copy, to);
        }
        if self.copies.len() >= MOST_FOLDERS {
            return Err(io::Error::other(format!("there are over {MOST_FOLDERS} folders around {}", from.display())));
        }
        fs_err::create_dir(to)?;
        self.copies.insert(real.clone(), to.to_owned());
        self.originals.insert(to.to_owned(), real.clone());
        let is_skill = depth > 0 && real.join(SKILL_MD).exists();
        // What we may not read, the host may not either.
        for entry in fs_err::read_dir(&real).into_iter().flatten().flatten() {
            let (name, from, to) = (entry.file_name(), entry.path(), to.join(entry.file_name()));
            if name == SKILL_MD && entry.file_type()?.is_file() {
                fs_err::copy(&from, &to).map(drop).or_else(|_| symlink(&from, &to))?;
            } else if is_skill || !from.is_dir() {
                symlink(from, to)?;
            } else if depth < DEEPEST && ![".system", ".git", "node_modules"].iter().any(|skipped| name == *skipped) {
                // Codex unpacks its own skills into `.system` at every start.
                self.folder(&from, &to, depth + 1)?;
            }
        }
        Ok(())
    }

    pub(crate) fn copy_of(&self, real: &Path) -> Option<&PathBuf> {
        self.copies.get(real)
    }

    pub(crate) fn original_of(&self, copy: &Path) -> Option<&PathBuf> {
        self.originals.get(copy)
    }
}
