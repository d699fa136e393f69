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

use skillhold_author::starter::{DISTILLER, SkillTemplate};
use skillhold_author::{FileEdits, FileTree};
use skillhold_install::{holder_of, real_path};
use skillhold_model::capability::BUNDLE_FILE;
use skillhold_model::text::some_of;
use skillhold_model::{Error, RelPath, Result, SKILL_MD, err};
use skillhold_store::File;

use crate::context::{Context, Moves, WriteMode, Written, file_writer, moves, prefix};

pub use self::build::{BuildOptions, BuildReport, build};
pub use self::bundles::{LifecycleReport, NewBundle, new_bundle, step_bundle};
pub use self::check::{CheckOptions, CheckReport, check, check_bundle};
pub use self::evidence::{BundleEvidence, CapabilityEvidence, evidence};
pub use self::pack::{PackOptions, PackReport, pack};
pub use self::publish::{Signed, SignedSkill, sign, signatures};
pub use self::sources::{Chunks, CitedChunk, Ingestion, chunks, ingest};

/// An author's folder.
struct Opened {
    /// As it was typed, to put before the paths in it.
    shown: String,
    /// Where it really is.
    root: PathBuf,
    tree: FileTree,
}

/// The same for files that must all be new.
fn new_files(root: &Path, typed: &Path, edits: FileEdits) -> Result<Moves> {
    let moves = moves(root, edits)?;
    match moves.iter().find(|(_, before, after)| !before.is_absent() && before.content() != after.content()) {
        None => Ok(moves),
        Some((path, ..)) => {
            let shown = typed.join(path.strip_prefix(root).unwrap_or(path));
            Err(err!(Unmanaged, "{} exists", shown.display()).hint("name a new folder"))
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `error`, whose file is in the folder `shown`.
fn under(shown: &str) -> impl Fn(Error) -> Error {
    move |error| Error {
        file: error.file.as_ref().map(|file| skillhold_model::slashed(Path::new(shown).join(file))),
        ..error
    }
}

/// The folder that `typed` means.
fn open_folder(cx: &Context<'_>, typed: &Path) -> Result<Opened> {
    let named = cx.absolute(typed);
    let folder = holder_of(named.clone());
    if !folder.is_dir() {
        let why = if folder.exists() { "is not a folder" } else { "does not exist" };
        return Err(err!(NotFound, "`{}` {why}", typed.display()).hint("give the folder of a skill or a bundle"));
    }
    let shown = if folder == named { typed } else { typed.parent().unwrap_or(typed) };
    let root = real_path(&folder);
    Ok(Opened { shown: prefix(shown), tree: FileTree::read(&root)?, root })
}

/// Starts a skill in the folder `typed`, whose last part is its name.
pub fn new_skill(cx: &Context<'_>, typed: &Path, starter: &SkillTemplate, write: WriteMode) -> Result<Written> {
    let writer = file_writer(cx, write)?;
    let root = real_path(&cx.absolute(typed));
    if root.join(SKILL_MD).exists() {
        return Err(err!(Unmanaged, "{} is a skill already", typed.display()).hint("name a new folder"));
    }
    writer.write("new", new_files(&root, typed, starter.files(&file_name(&root))?)?)
}

/// Puts the skill that distils a text into a bundle in the folder `typed`.
pub fn write_distiller(cx: &Context<'_>, typed: &Path, write: WriteMode) -> Result<Written> {
    let (name, text) = DISTILLER;
    let edits = [(RelPath::new(&format!("{name}/{SKILL_MD}"))?, Some(File::plain(text)))].into();
    file_writer(cx, write)?.write("bundle guide", new_files(&real_path(&cx.absolute(typed)), typed, edits)?)
}

/// The bundle that the folder `typed` is, or the only one that it has.
fn open_bundle(cx: &Context<'_>, typed: &Path) -> Result<Opened> {
    let opened = open_folder(cx, typed)?;
    match skillhold_author::check::bundles(&opened.tree).as_slice() {
        all if all.iter().any(|folder| folder.is_root()) => Ok(opened),
        [only] => open_folder(cx, &Path::new(&opened.shown).join(only)),
        [] => Err(err!(NotFound, "there is no {BUNDLE_FILE} in `{}`", typed.display())
            .hint("give a bundle's folder; `skillhold bundle new DIR` starts one")),
        all => {
            Err(err!(Usage, "`{}` has several bundles", typed.display())
                .hint(format!("name one of {}", some_of(all, 5))))
        }
    }
}
