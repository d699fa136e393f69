//! Writes files that a command was told to write, through the transaction, so that `undo` takes that back.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_author::FileEdits;
use skillhold_install::{Mutation, Proposal, real_path};
use skillhold_model::{RelPath, Result, err};
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{File, Item, Ledger};

use super::Context;

/// Whether to write, or only to say what would be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Really,
    DryRun,
}

#[derive(Debug, Default, Serialize)]
pub struct Written {
    pub mutations: Vec<Mutation>,
    /// The id that `log` shows. `None` if nothing was written.
    pub operation: Option<i64>,
}

/// Each path, what it holds, and what it will hold.
pub(crate) type Moves = Vec<(PathBuf, Item, Item)>;

/// The right to write, which is held from before the files are read.
pub(crate) struct FileWriter<'a> {
    cx: &'a Context<'a>,
    lock: Option<FileLock>,
}

impl FileWriter<'_> {
    pub(crate) fn write(&self, command: impl Into<skillhold_store::CommandName>, moves: Moves) -> Result<Written> {
        let cx = self.cx;
        let proposal = Proposal::of_files(&cx.scope, command, moves);
        if self.lock.is_none() || proposal.is_empty() {
            return Ok(Written { mutations: proposal.plan.files, operation: None });
        }
        let ledger = Ledger::create(&cx.settings.folders.data)?;
        let applied = cx.transaction(&ledger, &cx.register(&ledger)?).apply(&proposal, Timestamp::now(), &[]);
        let (id, cleaned) = applied.map_err(|failure| failure.explained(&proposal, &cx.scope))?;
        cleaned.unwrap_or_else(|error| cx.ui.notice(&format!("the next command cleans up after this one: {error}")));
        Ok(Written { mutations: proposal.plan.files, operation: Some(id) })
    }
}

/// The moves that make `edits` in the folder `root`. A file keeps its permissions, and a link to one stays a link.
pub(crate) fn moves(root: &Path, edits: FileEdits) -> Result<Moves> {
    let moving = |(path, file): (RelPath, Option<File>)| {
        let path = if file.is_some() { real_path(&root.join(path)) } else { root.join(path) };
        let before = Item::read(&path)?;
        let after = match (&before, file) {
            (Item::Folder(_), _) => {
                return Err(err!(Unmanaged, "a folder is in the way of this file").in_file(path.display()));
            }
            (Item::File(old), Some(new)) if old.kind == new.kind => Item::File(File { mode: old.mode, ..new }),
            (_, new) => new.map_or(Item::Absent, Item::File),
        };
        Ok((path, before, after))
    };
    edits.into_iter().map(moving).collect()
}

/// A folder as it was typed, to put before the paths in it.
pub(crate) fn prefix(typed: &Path) -> String {
    skillhold_model::slashed(PathBuf::from_iter(
        typed.components().filter(|part| *part != std::path::Component::CurDir),
    ))
}

pub(crate) fn file_writer<'a>(cx: &'a Context<'a>, write: WriteMode) -> Result<FileWriter<'a>> {
    Ok(FileWriter { cx, lock: (write == WriteMode::Really).then(|| cx.hold()).transpose()? })
}

/// The path that was typed as `folder`, where nothing may be yet.
pub(crate) fn new_folder(cx: &Context<'_>, folder: &Path) -> Result<PathBuf> {
    let path = cx.settings.cwd.join(folder);
    if disk::exists(&path)? {
        return Err(err!(Usage, "{} exists", path.display()).hint("name a new folder"));
    }
    Ok(path)
}
