//! The commands for authors. They write only where they are told to, so they ask for no approval. They
//! go through the transaction all the same: nothing is lost, and `undo` takes each back.

mod build;
mod bundles;
mod check;
mod evidence;
mod pack;
mod publish;
mod sources;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_author::starter::{DISTILLER, SkillTemplate};
use skillhold_author::{FileEdits, FileTree};
use skillhold_install::{Mutation, Proposal, as_written, holder_of, real_path};
use skillhold_model::{Code, Error, RelPath, Result, SKILL_MD};
use skillhold_store::disk::FileLock;
use skillhold_store::{File, Item, Ledger};

pub(crate) use self::build::compile;
pub use self::build::{BuildOptions, BuildReport};
pub use self::bundles::{LifecycleReport, NewBundle};
pub use self::check::{CheckOptions, CheckReport};
pub use self::evidence::{BundleEvidence, CapabilityEvidence};
pub use self::pack::{PackOptions, PackReport};
pub use self::publish::SignedSkill;
pub use self::sources::{Chunks, CitedChunk, Ingestion};
use crate::App;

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
type Moves = Vec<(PathBuf, Item, Item)>;

/// An author's folder.
struct Opened {
    /// As it was typed, to put before the paths in it.
    shown: String,
    /// Where it really is.
    root: PathBuf,
    tree: FileTree,
}

/// The right to write, which is held from before the files are read.
pub(crate) struct FileWriter<'a> {
    app: &'a App<'a>,
    lock: Option<FileLock>,
}

impl FileWriter<'_> {
    pub(crate) fn write(&self, command: &str, moves: Moves) -> Result<Written> {
        let app = self.app;
        let proposal = Proposal::of_files(&app.scope, command, moves);
        if self.lock.is_none() || proposal.is_empty() {
            return Ok(Written { mutations: proposal.plan.files, operation: None });
        }
        let ledger = Ledger::create(&app.settings.folders.data)?;
        let applied = app.transaction(&ledger, &app.register(&ledger)?).apply(&proposal, Timestamp::now(), &[]);
        let (id, cleaned) = applied.map_err(|failure| failure.explained(&proposal, &app.scope))?;
        cleaned.unwrap_or_else(|error| app.ui.notice(&format!("the next command cleans up after this one: {error}")));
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
                return Err(Error::new(Code::Unmanaged, "a folder is in the way of this file").in_file(path.display()));
            }
            (Item::File(old), Some(new)) if old.kind == new.kind => Item::File(File { mode: old.mode, ..new }),
            (_, new) => new.map_or(Item::Absent, Item::File),
        };
        Ok((path, before, after))
    };
    edits.into_iter().map(moving).collect()
}

/// The same for files that must all be new.
fn new_files(root: &Path, typed: &Path, edits: FileEdits) -> Result<Moves> {
    let moves = moves(root, edits)?;
    match moves.iter().find(|(_, before, after)| !before.is_absent() && before.content() != after.content()) {
        None => Ok(moves),
        Some((path, ..)) => {
            let shown = typed.join(path.strip_prefix(root).unwrap_or(path));
            Err(Error::new(Code::Unmanaged, format!("{} exists", shown.display())).hint("name a new folder"))
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A folder as it was typed, to put before the paths in it.
pub(crate) fn prefix(typed: &Path) -> String {
    typed.components().filter(|part| *part != std::path::Component::CurDir).collect::<PathBuf>().display().to_string()
}

/// `error`, whose file is in the folder `shown`.
fn under(shown: &str) -> impl Fn(Error) -> Error {
    move |error| Error {
        file: error.file.as_ref().map(|file| Path::new(shown).join(file).display().to_string()),
        ..error
    }
}

impl App<'_> {
    pub(crate) fn writer(&self, write: WriteMode) -> Result<FileWriter<'_>> {
        Ok(FileWriter { app: self, lock: (write == WriteMode::Really).then(|| self.hold()).transpose()? })
    }

    pub(crate) fn absolute(&self, typed: &Path) -> PathBuf {
        as_written(&self.settings.cwd, &self.scope.machine.home, &typed.to_string_lossy())
    }

    /// The folder that `typed` means.
    fn open_folder(&self, typed: &Path) -> Result<Opened> {
        let named = self.absolute(typed);
        let folder = holder_of(named.clone());
        if !folder.is_dir() {
            let why = if folder.exists() { "is not a folder" } else { "does not exist" };
            return Err(Error::new(Code::NotFound, format!("`{}` {why}", typed.display()))
                .hint("give the folder of a skill or a bundle"));
        }
        let shown = if folder == named { typed } else { typed.parent().unwrap_or(typed) };
        let root = real_path(&folder);
        Ok(Opened { shown: prefix(shown), tree: FileTree::read(&root)?, root })
    }

    /// Starts a skill in the folder `typed`, whose last part is its name.
    pub fn new_skill(&self, typed: &Path, starter: &SkillTemplate, write: WriteMode) -> Result<Written> {
        let writer = self.writer(write)?;
        let root = real_path(&self.absolute(typed));
        if root.join(SKILL_MD).exists() {
            return Err(Error::new(Code::Unmanaged, format!("{} is a skill already", typed.display()))
                .hint("name a new folder"));
        }
        writer.write("new", new_files(&root, typed, starter.files(&file_name(&root))?)?)
    }

    /// Puts the skill that distils a text into a bundle in the folder `typed`.
    pub fn write_distiller(&self, typed: &Path, write: WriteMode) -> Result<Written> {
        let (name, text) = DISTILLER;
        let edits = [(RelPath::new(&format!("{name}/{SKILL_MD}"))?, Some(File::plain(text)))].into();
        self.writer(write)?.write("bundle guide", new_files(&real_path(&self.absolute(typed)), typed, edits)?)
    }
}
